// The methods of strings, lists, dicts and loops. As in the sandbox, none changes its receiver.

#include "base/error.h"
#include "text/jinja/access.h"
#include "text/jinja/builtin.h"
#include "text/jinja/characters.h"
#include "text/jinja/formatting.h"
#include "text/jinja/strings.h"

namespace weft::jinja {
namespace {

Value strip_method(const Call& call) {
  const Ends ends = call.name == "strip"    ? Ends::kBoth
                    : call.name == "lstrip" ? Ends::kLeft
                                            : Ends::kRight;
  if (!call.has(0)) return strip(call.self.text(), ends, nullptr);
  const Text characters = call.text(0);
  return strip(call.self.text(), ends, &characters);
}

Value split_method(const Call& call) {
  const Text separator = call.has(0) ? call.text(0) : Text();
  const auto splitter = call.name == "split" ? split : split_from_right;
  return Value::sequence(Kind::kList, splitter(call.self.text(), call.has(0) ? &separator : nullptr,
                                               call.integer_or(1, -1)));
}

Value splitlines_method(const Call& call) {
  return Value::sequence(Kind::kList, split_lines(call.self.text(), call.flag(0)));
}

Value partition_method(const Call& call) {
  const Text text = call.self.text();
  const Text separator = call.text(0);
  if (separator.empty()) fail("cannot partition at an empty separator");
  const bool forwards = call.name == "partition";
  size_t begin = forwards ? search(text.view(), separator.view())
                          : search_backwards(text.view(), separator.view());
  const size_t size = begin == kNotFound ? 0 : separator.size();
  if (begin == kNotFound) begin = forwards ? text.size() : 0;
  auto parts = List::make();
  parts->push(text.slice(0, begin));
  parts->push(text.slice(begin, begin + size));
  parts->push(text.slice(begin + size));
  return Value::sequence(Kind::kTuple, std::move(parts));
}

// The part of the receiver between the optional arguments `start` and `end`.
Text window(const Call& call) {
  if (!call.has(1) && !call.has(2)) return call.self.text();
  const Value none = Value::none();
  return get_slice(call.self, call.has(1) ? call[1] : none, call.has(2) ? call[2] : none, none)
      .text();
}

Value affix_method(const Call& call) {
  const Text text = window(call);
  const auto matches = [&](const Value& affix) {
    if (!affix.is(Kind::kString)) fail("{} needs a str, not {}", call.name, affix.type_name());
    Budget::spend_on_bytes(affix.view().size());
    return call.name == "startswith" ? text.view().starts_with(affix.view())
                                     : text.view().ends_with(affix.view());
  };
  if (!call[0].is(Kind::kTuple)) return Value::boolean(matches(call[0]));
  for (const Value& affix : call[0].items()) {
    if (matches(affix)) return Value::boolean(true);
  }
  return Value::boolean(false);
}

Value remove_affix_method(const Call& call) {
  const Text text = call.self.text();
  const Text affix = call.text(0);
  Budget::spend_on_bytes(affix.size());
  if (call.name == "removeprefix")
    return text.view().starts_with(affix.view()) ? text.slice(affix.size()) : text;
  return text.view().ends_with(affix.view()) ? text.slice(0, text.size() - affix.size()) : text;
}

Value find_method_of_string(const Call& call) {
  const Text text = window(call);
  const Text part = call.text(0);
  const size_t match = call.name.starts_with('r') ? search_backwards(text.view(), part.view())
                                                  : search(text.view(), part.view());
  if (match == kNotFound) {
    if (call.name.ends_with("index")) fail("{} finds no '{:.40}'", call.name, part.view());
    return Value::integer(-1);
  }
  int64_t start = call.integer_or(1, 0);
  if (start < 0) start = std::max<int64_t>(0, start + static_cast<int64_t>(length(call.self)));
  return Value::integer(start + static_cast<int64_t>(text.slice(0, match).count_characters()));
}

Value count_method_of_string(const Call& call) {
  const Text text = window(call);
  const Text part = call.text(0);
  if (part.empty()) return Value::integer(text.count_characters() + 1);
  return Value::integer(split(text, &part, -1)->size() - 1);
}

Value replace_method(const Call& call) {
  return replace(call.self.text(), call.text(0), call.text(1), call.integer_or(2, -1));
}

Value join_method(const Call& call) {
  const auto items = iterate(call[0]);
  for (const Value& item : *items) {
    if (!item.is(Kind::kString)) fail("join needs items of str, not {}", item.type_name());
  }
  return join(*items, call.self.text());
}

Value pad_method(const Call& call) {
  const Ends ends = call.name == "center"  ? Ends::kBoth
                    : call.name == "rjust" ? Ends::kLeft
                                           : Ends::kRight;
  return pad(call.self.text(), ends, call.integer(0), call.has(1) ? call.text(1) : Text(" "));
}

Value zfill_method(const Call& call) {
  const Text text = call.self.text();
  const int64_t sign = text.view().starts_with('-') || text.view().starts_with('+');
  Text out;
  out.append(text.slice(0, sign));
  out.append(pad(text.slice(sign), Ends::kLeft, std::max(call.integer(0), sign) - sign, Text("0")));
  return out;
}

size_t count_matching(const Call& call, bool (*matches)(char32_t)) {
  const std::string_view bytes = call.self.view();
  Budget::spend(bytes.size());
  size_t count = 0;
  for (size_t at = 0; at < bytes.size();) {
    const Character character = character_at(bytes, at);
    count += matches(character.code);
    at += character.size;
  }
  return count;
}

Value all_are(const Call& call, bool (*matches)(char32_t)) {
  return Value::boolean(call.self && count_matching(call, matches) == length(call.self));
}

Value has_only_case(const Call& call, bool (*wanted)(char32_t), bool (*other)(char32_t)) {
  return Value::boolean(count_matching(call, wanted) > 0 && count_matching(call, other) == 0);
}

bool is_letter_or_digit(char32_t code) { return is_letter(code) || is_digit(code); }

Value recase_text(const Call& call, Case style) { return change_case(call.self.text(), style); }

constexpr Builtin kStringMethods[] = {
    {"strip", "chars", strip_method},
    {"lstrip", "chars", strip_method},
    {"rstrip", "chars", strip_method},
    {"split", "sep maxsplit", split_method},
    {"rsplit", "sep maxsplit", split_method},
    {"splitlines", "keepends", splitlines_method},
    {"partition", "sep", partition_method},
    {"rpartition", "sep", partition_method},
    {"startswith", "prefix start end", affix_method},
    {"endswith", "suffix start end", affix_method},
    {"removeprefix", "prefix", remove_affix_method},
    {"removesuffix", "suffix", remove_affix_method},
    {"find", "sub start end", find_method_of_string},
    {"rfind", "sub start end", find_method_of_string},
    {"index", "sub start end", find_method_of_string},
    {"rindex", "sub start end", find_method_of_string},
    {"count", "sub start end", count_method_of_string},
    {"replace", "old new count", replace_method},
    {"join", "iterable", join_method},
    {"center", "width fillchar", pad_method},
    {"ljust", "width fillchar", pad_method},
    {"rjust", "width fillchar", pad_method},
    {"zfill", "width", zfill_method},
    {"format", "*", [](const Call& c) { return Value(format_braces(c.self.text(), c.arguments)); }},
    {"lower", "", [](const Call& c) { return recase_text(c, Case::kLower); }},
    {"upper", "", [](const Call& c) { return recase_text(c, Case::kUpper); }},
    {"capitalize", "", [](const Call& c) { return recase_text(c, Case::kCapitalized); }},
    {"title", "", [](const Call& c) { return recase_text(c, Case::kTitle); }},
    {"isspace", "", [](const Call& c) { return all_are(c, is_space); }},
    {"isalpha", "", [](const Call& c) { return all_are(c, is_letter); }},
    {"isdigit", "", [](const Call& c) { return all_are(c, is_digit); }},
    {"isalnum", "", [](const Call& c) { return all_are(c, is_letter_or_digit); }},
    {"islower", "", [](const Call& c) { return has_only_case(c, is_lower, is_upper); }},
    {"isupper", "", [](const Call& c) { return has_only_case(c, is_upper, is_lower); }},
};

Value get_method(const Call& call) {
  if (const Value* value = call.self.entries().find(call[0])) return *value;
  return call.find(1) ? call[1] : Value::none();
}

Value view_method(const Call& call) {
  auto items = List::make();
  for (const auto& [key, value] : call.self.entries()) {
    items->push(call.name == "items" ? Value::pair(key, value) : call.name == "keys" ? key : value);
  }
  return Value::sequence(Kind::kView, std::move(items));
}

Value copy_method(const Call& call) { return call.self; }

constexpr Builtin kDictMethods[] = {
    {"get", "key default", get_method}, {"items", "", view_method}, {"keys", "", view_method},
    {"values", "", view_method},        {"copy", "", copy_method},
};

Value index_method_of_list(const Call& call) {
  for (size_t i = 0; i < call.self.items().size(); ++i) {
    if (equal(call.self.items()[i], call[0])) return Value::integer(i);
  }
  fail("index finds no such item in the {}", call.self.type_name());
}

Value count_method_of_list(const Call& call) {
  int64_t count = 0;
  for (const Value& item : call.self.items()) count += equal(item, call[0]);
  return Value::integer(count);
}

constexpr Builtin kListMethods[] = {
    {"index", "value", index_method_of_list},
    {"count", "value", count_method_of_list},
    {"copy", "", copy_method},
};

Value cycle_method(const Call& call) {
  const std::vector<Value>& choices = call.arguments.positional;
  if (choices.empty()) fail("cycle needs at least one argument");
  return choices[call.self.as_integer() % choices.size()];
}

constexpr Builtin kLoopMethods[] = {{"cycle", "*", cycle_method}};

}  // namespace

const Builtin* find_method(Kind kind, std::string_view name) {
  switch (kind) {
    case Kind::kString: return find_in(kStringMethods, name);
    case Kind::kDict: return find_in(kDictMethods, name);
    case Kind::kList:
    case Kind::kTuple: return find_in(kListMethods, name);
    case Kind::kLoop: return find_in(kLoopMethods, name);
    default: return nullptr;
  }
}

}  // namespace weft::jinja
