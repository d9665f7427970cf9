#include "text/jinja/operators.h"

#include <cmath>

#include "base/error.h"
#include "text/jinja/access.h"
#include "text/jinja/formatting.h"
#include "text/jinja/printing.h"

namespace weft::jinja {
namespace {

using enum Operator;

[[noreturn]] void fail_overflow() { fail("an integer does not fit in 64 bits"); }

int64_t multiply(int64_t a, int64_t b) {
  int64_t product = 0;
  if (__builtin_mul_overflow(a, b, &product)) fail_overflow();
  return product;
}

int64_t power(int64_t base, int64_t exponent) {
  int64_t result = 1;
  for (; exponent > 0; exponent /= 2) {
    if (exponent % 2 != 0) result = multiply(result, base);
    if (exponent > 1) base = multiply(base, base);
  }
  return result;
}

int64_t integer_arithmetic(Operator op, int64_t a, int64_t b) {
  if (op == kMultiply) return multiply(a, b);
  if (op == kPower) return power(a, b);
  if (op == kAdd || op == kSubtract) {
    int64_t result = 0;
    if (op == kAdd ? __builtin_add_overflow(a, b, &result) : __builtin_sub_overflow(a, b, &result))
      fail_overflow();
    return result;
  }
  if (b == -1) return op == kModulo ? 0 : multiply(a, -1);
  const bool rounds_down = a % b != 0 && (a < 0) != (b < 0);
  return op == kModulo ? a % b + (rounds_down ? b : 0) : a / b - rounds_down;
}

double real_arithmetic(Operator op, double a, double b) {
  if (op == kAdd) return a + b;
  if (op == kSubtract) return a - b;
  if (op == kMultiply) return a * b;
  if (op == kDivide) return a / b;
  if (op == kPower) return std::pow(a, b);
  double remainder = std::fmod(a, b);
  if (remainder != 0 && (remainder < 0) != (b < 0)) remainder += b;
  return op == kModulo ? std::copysign(remainder, b) : std::round((a - remainder) / b);
}

Value arithmetic(Operator op, const Value& a, const Value& b) {
  const bool divides = op == kDivide || op == kFloorDivide || op == kModulo;
  const bool inverts = op == kPower && b.as_real() < 0;
  if ((divides && !b) || (inverts && !a)) fail("division by zero");
  if (a.is_integral() && b.is_integral() && op != kDivide && !inverts)
    return Value::integer(integer_arithmetic(op, a.as_integer(), b.as_integer()));
  return Value::real(real_arithmetic(op, a.as_real(), b.as_real()));
}

Text concatenate(Text left, const Text& right, int message) {
  left.append(right, message);
  return left;
}

bool is_list_or_tuple(const Value& value) {
  return value.is(Kind::kList) || value.is(Kind::kTuple);
}

Value repeat(const Value& value, int64_t times) {
  if (value.is(Kind::kString)) {
    Text text;
    text.append_repeated(value.text(), times);
    return text;
  }
  auto items = List::make();
  for (int64_t i = 0; i < times && !value.items().empty(); ++i) {
    for (const Value& item : value.items()) items->push(item);
  }
  return Value::sequence(value.kind(), std::move(items));
}

Value join_sequences(const Value& a, const Value& b) {
  auto items = List::make();
  for (const Value& item : a.items()) items->push(item);
  for (const Value& item : b.items()) items->push(item);
  return Value::sequence(a.kind(), std::move(items));
}

}  // namespace

Value apply(Operator op, const Value& a, const Value& b, int message) {
  switch (op) {
    case kEqual: return Value::boolean(equal(a, b));
    case kNotEqual: return Value::boolean(!equal(a, b));
    case kLess: return Value::boolean(less(a, b));
    case kLessOrEqual: return Value::boolean(less(a, b) || equal(a, b));
    case kGreater: return Value::boolean(less(b, a));
    case kGreaterOrEqual: return Value::boolean(less(b, a) || equal(a, b));
    case kIn: return Value::boolean(contains(b, a));
    case kNotIn: return Value::boolean(!contains(b, a));
    case kConcatenate: return concatenate(to_text(a), to_text(b), message);
    default: break;
  }
  if (a.is_number() && b.is_number())
    return arithmetic(op, a, b).with_origin(combine(a.origin(), b.origin()));
  if (op == kAdd && a.is(Kind::kString) && b.is(Kind::kString)) {
    if (!a.is_markup() && !b.is_markup()) return concatenate(a.text(), b.text(), message);
    return Value::markup(concatenate(escape_html(a), escape_html(b), message));
  }
  if (op == kAdd && is_list_or_tuple(a) && a.kind() == b.kind()) return join_sequences(a, b);
  if (op == kModulo && a.is(Kind::kString)) return format_percent(a.text(), b);
  if (op == kMultiply && a.is_integral() != b.is_integral()) {
    const Value& repeated = a.is_integral() ? b : a;
    if (repeated.is(Kind::kString) || is_list_or_tuple(repeated))
      return repeat(repeated, (a.is_integral() ? a : b).as_integer());
  }
  require_defined(a);
  require_defined(b);
  fail("cannot compute {} {} {}", a.type_name(), kOperatorSpellings[static_cast<size_t>(op)],
       b.type_name());
}

Value negate(const Value& value) {
  require_defined(value);
  if (!value.is_number()) fail("cannot negate {}", value.type_name());
  return apply(kMultiply, value, Value::integer(-1));
}

}  // namespace weft::jinja
