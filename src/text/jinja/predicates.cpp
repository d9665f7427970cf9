// Jinja's tests: what may follow `is`.

#include "text/jinja/builtin.h"
#include "text/jinja/operators.h"
#include "text/jinja/printing.h"

namespace weft::jinja {
namespace {

using enum Kind;
using enum Operator;

template <Kind... kinds>
Value is_one_of(const Call& call) {
  return Value::boolean((call.self.is(kinds) || ...));
}

template <Operator op>
Value compares(const Call& call) {
  return apply(op, call.self, call[0]);
}

Value has_remainder(const Value& value, const Value& divisor, int64_t remainder) {
  return Value::boolean(equal(apply(kModulo, value, divisor), Value::integer(remainder)));
}

Value is_same(const Value& a, const Value& b) {
  if (a.kind() != b.kind()) return Value::boolean(false);
  const bool by_value = a.is_number() || a.is(kNone) || a.is(kString);
  return Value::boolean(by_value ? equal(a, b) : a.object() && a.object() == b.object());
}

Value has_case(const Call& call) {
  return (*find_method(kString, call.name == "lower" ? "islower" : "isupper"))(to_text(call.self));
}

Value names_a_builtin(const Call& call) {
  const auto find = call.name == "filter" ? find_filter : find_test;
  return Value::boolean(call.self.is(kString) && find(call.self.view()));
}

// Python's duck typing makes an undefined value a sequence, iterable and callable.
constexpr Builtin kTests[] = {
    {"defined", "", [](const Call& c) { return Value::boolean(!c.self.is(kUndefined)); }},
    {"undefined", "", is_one_of<kUndefined>},
    {"none", "", is_one_of<kNone>},
    {"boolean", "", is_one_of<kBoolean>},
    {"integer", "", is_one_of<kInteger>},
    {"float", "", is_one_of<kFloat>},
    {"number", "", is_one_of<kBoolean, kInteger, kFloat>},
    {"string", "", is_one_of<kString>},
    {"mapping", "", is_one_of<kDict>},
    {"sequence", "", is_one_of<kUndefined, kString, kList, kTuple, kRange, kDict>},
    {"iterable", "",
     is_one_of<kUndefined, kString, kList, kTuple, kRange, kView, kGenerator, kDict, kLoop>},
    {"callable", "", is_one_of<kUndefined, kFunction, kMacro, kLoop>},
    {"true", "", [](const Call& c) { return is_same(c.self, Value::boolean(true)); }},
    {"false", "", [](const Call& c) { return is_same(c.self, Value::boolean(false)); }},
    {"sameas", "other", [](const Call& c) { return is_same(c.self, c[0]); }},
    {"escaped", "", [](const Call& c) { return Value::boolean(c.self.is_markup()); }},
    {"odd", "", [](const Call& c) { return has_remainder(c.self, Value::integer(2), 1); }},
    {"even", "", [](const Call& c) { return has_remainder(c.self, Value::integer(2), 0); }},
    {"divisibleby", "num", [](const Call& c) { return has_remainder(c.self, c[0], 0); }},
    {"lower", "", has_case},
    {"upper", "", has_case},
    {"filter", "", names_a_builtin},
    {"test", "", names_a_builtin},
    {"in", "seq", compares<kIn>},
    {"==", "other", compares<kEqual>},
    {"eq", "other", compares<kEqual>},
    {"equalto", "other", compares<kEqual>},
    {"!=", "other", compares<kNotEqual>},
    {"ne", "other", compares<kNotEqual>},
    {"<", "other", compares<kLess>},
    {"lt", "other", compares<kLess>},
    {"lessthan", "other", compares<kLess>},
    {"<=", "other", compares<kLessOrEqual>},
    {"le", "other", compares<kLessOrEqual>},
    {">", "other", compares<kGreater>},
    {"gt", "other", compares<kGreater>},
    {"greaterthan", "other", compares<kGreater>},
    {">=", "other", compares<kGreaterOrEqual>},
    {"ge", "other", compares<kGreaterOrEqual>},
};

}  // namespace

const Builtin* find_test(std::string_view name) { return find_in(kTests, name); }

}  // namespace weft::jinja
