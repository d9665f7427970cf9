#include "text/jinja/formatting.h"

#include <cmath>

#include "base/error.h"
#include "text/jinja/characters.h"
#include "text/jinja/printing.h"

namespace weft::jinja {
namespace {

constexpr int kMaxNumberInField = 10'000;

struct Field {
  Text fill{" "};
  char align = 0;  // '=' pads after the sign.
  bool plus = false;
  int width = 0;
  int precision = -1;
  char type = 's';
};

bool take(std::string_view& rest, char expected) {
  if (!rest.starts_with(expected)) return false;
  rest.remove_prefix(1);
  return true;
}

int take_number(std::string_view& rest) {
  int number = 0;
  for (; !rest.empty() && rest[0] >= '0' && rest[0] <= '9'; rest.remove_prefix(1)) {
    number = number * 10 + (rest[0] - '0');
    if (number > kMaxNumberInField) fail("a number in a format is above {}", kMaxNumberInField);
  }
  return number;
}

void take_sizes(std::string_view& rest, Field& field) {
  field.plus = take(rest, '+');
  if (take(rest, '0') && !field.align) {
    field.fill = Text("0");
    field.align = '=';
  }
  field.width = take_number(rest);
  if (take(rest, '.')) field.precision = take_number(rest);
}

std::string format_number(const Field& field, const Value& value) {
  require_defined(value);
  if (!value.is_number()) fail("the format '{}' cannot show {}", field.type, value.type_name());
  const std::string_view sign = field.plus ? "+" : "";
  if (std::string_view("efg").find(field.type) != std::string_view::npos) {
    const int precision = field.precision < 0 ? 6 : field.precision;
    Budget::spend(16 + precision);
    const std::string spec = fmt::format("{{:{}.{}{}}}", sign, precision, field.type);
    return fmt::format(fmt::runtime(spec), value.as_real());
  }
  if (std::string_view("dixXo").find(field.type) == std::string_view::npos)
    fail("the format '{}' is not supported", field.type);
  if (!value.is_integral() && !(std::abs(value.as_real()) < 0x1p63))
    fail("an integer does not fit in 64 bits");
  const std::string spec = fmt::format("{{:{}{}}}", sign, field.type == 'i' ? 'd' : field.type);
  return fmt::format(fmt::runtime(spec), value.is_integral()
                                             ? value.as_integer()
                                             : static_cast<int64_t>(value.as_real()));
}

void append_field(Text& out, const Field& field, const Value& value) {
  Budget::spend(16);
  Text body;
  if (field.type == 's' || field.type == 'r') {
    body = field.type == 's' ? to_text(value) : to_repr(value);
    if (field.precision >= 0) body = body.slice(0, body.offset_of_character(field.precision));
  } else {
    body = Text(format_number(field, value), value.origin());
  }
  const int64_t padding = field.width - static_cast<int64_t>(body.count_characters());
  const int64_t before = field.align == '<' ? 0 : field.align == '^' ? padding / 2 : padding;
  const size_t sign = field.align == '=' && body.view().find_first_of("+-") == 0;
  out.append(body.slice(0, sign));
  out.append_repeated(field.fill, before);
  out.append(body.slice(sign));
  out.append_repeated(field.fill, padding - before);
}

// Reads what follows the colon of a field in braces.
Field parse_spec(const Text& spec, const Value& value) {
  Field field;
  std::string_view rest = spec.view();
  const auto is_align = [&](size_t at) {
    return at < rest.size() && rest.find_first_of("<>^", at) == at;
  };
  if (const size_t fill = rest.empty() ? 0 : character_at(rest, 0).size; is_align(fill)) {
    field.fill = spec.slice(0, fill);
    rest.remove_prefix(fill);
  }
  if (is_align(0)) {
    field.align = rest[0];
    rest.remove_prefix(1);
  }
  take_sizes(rest, field);
  if (rest.size() > 1) fail("the format '{:.40}' is not supported", spec.view());
  if (!rest.empty()) {
    field.type = rest[0];
  } else if (value.is(Kind::kInteger)) {
    field.type = 'd';
  } else if (value.is(Kind::kFloat) && field.precision >= 0) {
    field.type = 'g';
  }
  if (!field.align) field.align = value.is_number() ? '>' : '<';
  return field;
}

const Value& find_argument(std::string_view name, const Arguments& arguments, size_t& next) {
  std::string_view rest = name;
  const size_t index = name.empty() ? next++ : take_number(rest);
  if (rest.empty() && index < arguments.positional.size()) return arguments.positional[index];
  for (const auto& [key, value] : arguments.named) {
    Budget::spend_on_bytes(name.size());
    if (key.view() == name) return value;
  }
  fail("format has no argument for the field '{{{:.40}}}'", name);
}

}  // namespace

Text format_percent(const Text& pattern, const Value& values) {
  const bool is_tuple = values.is(Kind::kTuple);
  const size_t count = is_tuple ? values.items().size() : 1;
  size_t used = 0;
  Text out;
  std::string_view rest = pattern.view();
  while (!rest.empty()) {
    const size_t at = pattern.size() - rest.size();
    const size_t literal = std::min(rest.find('%'), rest.size());
    out.append(pattern.slice(at, at + literal));
    rest.remove_prefix(literal);
    if (!take(rest, '%')) break;
    if (take(rest, '%')) {
      out.append("%", pattern.origin_at(at + literal));
      continue;
    }
    const Value* value = nullptr;
    if (values.is(Kind::kDict) && take(rest, '(')) {
      const std::string_view key = rest.substr(0, rest.find(')'));
      value = values.entries().find(Text(key));
      rest.remove_prefix(std::min(key.size() + 1, rest.size()));
    } else if (used < count) {
      value = is_tuple ? &values.items()[used] : &values;
      ++used;
    }
    Field field;
    if (take(rest, '-')) field.align = '<';
    take_sizes(rest, field);
    if (!value || rest.empty()) fail("the format '{:.40}' lacks a value or a type", pattern.view());
    field.type = rest[0];
    rest.remove_prefix(1);
    append_field(out, field, *value);
  }
  if (used < count && !values.is(Kind::kDict) && !values.is(Kind::kList))
    fail("the format '{:.40}' is given too many values", pattern.view());
  return out;
}

Text format_braces(const Text& pattern, const Arguments& arguments) {
  const std::string_view bytes = pattern.view();
  Budget::spend(bytes.size() / 4);
  size_t next = 0;
  Text out;
  for (size_t at = 0; at < bytes.size();) {
    const size_t open = std::min(bytes.find_first_of("{}", at), bytes.size());
    out.append(pattern.slice(at, open));
    if (open == bytes.size()) break;
    if (open + 1 < bytes.size() && bytes[open + 1] == bytes[open]) {
      out.append(pattern.slice(open, open + 1));
      at = open + 2;
      continue;
    }
    const size_t close = bytes.find('}', open);
    if (close == open || close == bytes.npos) fail("unmatched brace in '{:.40}'", bytes);
    const Text inside = pattern.slice(open + 1, close);
    const std::string_view head = inside.view().substr(0, inside.view().find(':'));
    Value value = find_argument(head.substr(0, head.find('!')), arguments, next);
    if (head.ends_with("!r")) value = to_repr(value);
    append_field(out, parse_spec(inside.slice(head.size() + 1), value), value);
    at = close + 1;
  }
  return out;
}

}  // namespace weft::jinja
