// The filters of strings and numbers.

#include <cerrno>
#include <cmath>
#include <cstdlib>

#include "base/error.h"
#include "text/jinja/access.h"
#include "text/jinja/builtin.h"
#include "text/jinja/characters.h"
#include "text/jinja/formatting.h"
#include "text/jinja/operators.h"
#include "text/jinja/printing.h"
#include "text/jinja/strings.h"

namespace weft::jinja {
namespace {

// Most string filters give markup for markup.
Value like_input(const Call& call, Text text) {
  return call.self.is_markup() ? Value::markup(std::move(text)) : Value(std::move(text));
}

Value recase(const Call& call, Case style) {
  return like_input(call, change_case(to_text(call.self), style));
}

Value default_filter(const Call& call) {
  if (!call.self.is(Kind::kUndefined) && (call.self || !call.flag(1))) return call.self;
  return call.find(0) ? call[0] : Text();
}

Value trim_filter(const Call& call) {
  const Text characters = call.has(0) ? call.text(0) : Text();
  return like_input(call,
                    strip(to_text(call.self), Ends::kBoth, call.has(0) ? &characters : nullptr));
}

Value replace_filter(const Call& call) {
  return replace(to_text(call.self), to_text(call[0]), to_text(call[1]), call.integer_or(2, -1));
}

Value center_filter(const Call& call) {
  return pad(to_text(call.self), Ends::kBoth, call.integer_or(0, 80), Text(" "));
}

// An argument that is either the indentation itself or a number of spaces.
Text indentation(const Call& call, size_t index, int64_t default_width) {
  if (call.has(index) && call[index].is(Kind::kString)) return call.text(index);
  Text spaces;
  spaces.append_repeated(Text(" "), call.integer_or(index, default_width));
  return spaces;
}

Value indent_filter(const Call& call) {
  const Text prefix = indentation(call, 0, 4);
  const auto lines = split_lines(apply(Operator::kAdd, call.self, Text("\n")).text(), false);
  Text out;
  for (const Value& line : *lines) {
    const bool is_first = &line == lines->begin();
    if (!is_first) out.append("\n");
    if (is_first ? call.flag(1) : line || call.flag(2)) out.append(prefix);
    out.append(line.text());
  }
  return like_input(call, out);
}

Value truncate_filter(const Call& call) {
  const Text text = to_text(call.self);
  const Text end = call.has(2) ? call.text(2) : Text("...");
  const int64_t limit = call.integer_or(0, 255);
  const auto end_size = static_cast<int64_t>(end.count_characters());
  if (limit < end_size) fail("truncate needs a length of at least {}, not {}", end_size, limit);
  if (static_cast<int64_t>(text.count_characters()) - limit <= call.integer_or(3, 5)) return text;
  const Text kept = text.slice(0, text.offset_of_character(limit - end_size));
  const size_t space = call.flag(1) ? kept.size() : search_backwards(kept.view(), " ");
  Text out;
  out.append(kept.slice(0, std::min(space, kept.size())));
  out.append(end);
  return out;
}

Value wordcount_filter(const Call& call) {
  const Text text = to_text(call.self);
  Budget::spend(text.size());
  int64_t words = 0;
  bool was_in_word = false;
  for (size_t at = 0; at < text.size();) {
    const auto [code, size] = character_at(text.view(), at);
    const bool in_word = is_letter(code) || is_digit(code) || code == '_';
    words += in_word && !was_in_word;
    was_in_word = in_word;
    at += size;
  }
  return Value::integer(words);
}

Value format_filter(const Call& call) {
  const auto values = List::make();
  const auto named = Dict::make();
  for (const Value& value : call.arguments.positional) values->push(value);
  for (const auto& [key, value] : call.arguments.named) named->set(key, value);
  return format_percent(to_text(call.self), named->size() > 0
                                                ? Value::mapping(Kind::kDict, named)
                                                : Value::sequence(Kind::kTuple, values));
}

// transformers replaces Jinja's filter with json.dumps: no HTML escapes, and keys in their order.
Value tojson_filter(const Call& call) {
  JsonStyle style{.ensure_ascii = call.flag(0),
                  .sort_keys = call.flag(3),
                  .item_separator = Text(call.has(1) ? "," : ", "),
                  .key_separator = Text(": ")};
  if (call.has(1)) style.indent = indentation(call, 1, 0);
  if (call.has(2)) {
    const auto separators = iterate(call[2]);
    if (separators->size() != 2) fail("tojson needs 2 separators, not {}", separators->size());
    style.item_separator = to_text((*separators)[0]);
    style.key_separator = to_text((*separators)[1]);
  }
  return to_json(call.self, style);
}

std::string digits_of(const Value& text) {
  Budget::spend(text.view().size());
  return std::string(without_leading_space(without_trailing_space(text.view())));
}

// The value as a float, or undefined if it is not one.
Value to_real(const Value& value) {
  require_defined(value);
  if (value.is_number()) return Value::real(value.as_real()).with_origin(value.origin());
  if (!value.is(Kind::kString)) return {};
  const std::string digits = digits_of(value);
  if (digits.empty() || digits.find_first_of("xX(") != std::string::npos) return {};
  char* end = nullptr;
  const double number = std::strtod(digits.c_str(), &end);
  if (end != digits.c_str() + digits.size()) return {};
  return Value::real(number).with_origin(value.text().combined_origin());
}

Value float_filter(const Call& call) {
  Value number = to_real(call.self);
  if (number.is_number()) return number;
  return call.find(0) ? call[0] : Value::real(0);
}

Value int_filter(const Call& call) {
  const Value& value = call.self;
  if (value.is_integral()) return Value::integer(value.as_integer()).with_origin(value.origin());
  const int64_t base = call.integer_or(1, 10);
  if (value.is(Kind::kString) && base >= 2 && base <= 36) {
    const std::string digits = digits_of(value);
    char* end = nullptr;
    errno = 0;
    const int64_t number = std::strtoll(digits.c_str(), &end, static_cast<int>(base));
    if (!digits.empty() && end == digits.c_str() + digits.size() && errno == 0)
      return Value::integer(number).with_origin(value.text().combined_origin());
  }
  const Value number = to_real(value);
  if (!number.is_number() || !std::isfinite(number.as_real()))
    return call.find(0) ? call[0] : Value::integer(0);
  if (std::abs(number.as_real()) >= 0x1p63) fail("an integer does not fit in 64 bits");
  return Value::integer(static_cast<int64_t>(number.as_real())).with_origin(number.origin());
}

void require_number(const Call& call) {
  require_defined(call.self);
  if (!call.self.is_number()) fail("{} needs a number, not {}", call.name, call.self.type_name());
}

Value abs_filter(const Call& call) {
  require_number(call);
  return apply(Operator::kMultiply, call.self, Value::integer(call.self.as_real() < 0 ? -1 : 1));
}

Value round_filter(const Call& call) {
  require_number(call);
  const int64_t precision = call.integer_or(0, 0);
  if (precision < 0 || precision > 100) fail("round supports 0 to 100 digits, not {}", precision);
  const Text method = call.has(1) ? call.text(1) : Text("common");
  const double number = call.self.as_real();
  const double scale = std::pow(10.0, static_cast<double>(precision));
  double rounded = 0;
  if (method.view() == "common") {
    if (call.self.is_integral()) return call.self;
    Budget::spend(64);
    // Printing rounds the exact value; scaling first would round twice.
    rounded = std::strtod(fmt::format("{:.{}f}", number, precision).c_str(), nullptr);
  } else if (method.view() == "ceil") {
    rounded = std::ceil(number * scale) / scale;
  } else if (method.view() == "floor") {
    rounded = std::floor(number * scale) / scale;
  } else {
    fail("round's method must be common, ceil or floor, not '{:.40}'", method.view());
  }
  return Value::real(rounded).with_origin(call.self.origin());
}

Value escape_filter(const Call& call) { return Value::markup(escape_html(call.self)); }

constexpr Builtin kFilters[] = {
    {"default", "default_value boolean", default_filter},
    {"d", "default_value boolean", default_filter},
    {"tojson", "ensure_ascii indent separators sort_keys", tojson_filter},
    {"string", "", [](const Call& c) { return like_input(c, to_text(c.self)); }},
    {"safe", "", [](const Call& c) { return Value::markup(to_text(c.self)); }},
    {"escape", "", escape_filter},
    {"e", "", escape_filter},
    {"lower", "", [](const Call& c) { return recase(c, Case::kLower); }},
    {"upper", "", [](const Call& c) { return recase(c, Case::kUpper); }},
    {"capitalize", "", [](const Call& c) { return recase(c, Case::kCapitalized); }},
    {"title", "", [](const Call& c) { return recase(c, Case::kTitleFilter); }},
    {"trim", "chars", trim_filter},
    {"replace", "old new count", replace_filter},
    {"center", "width", center_filter},
    {"indent", "width first blank", indent_filter},
    {"truncate", "length killwords end leeway", truncate_filter},
    {"wordcount", "", wordcount_filter},
    {"format", "*", format_filter},
    {"int", "default base", int_filter},
    {"float", "default", float_filter},
    {"abs", "", abs_filter},
    {"round", "precision method", round_filter},
};

}  // namespace

const Builtin* find_filter(std::string_view name) {
  const Builtin* filter = find_in(kFilters, name);
  return filter ? filter : find_sequence_filter(name);
}

}  // namespace weft::jinja
