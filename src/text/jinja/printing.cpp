#include "text/jinja/printing.h"

#include <cmath>

#include "base/error.h"
#include "text/jinja/access.h"
#include "text/jinja/characters.h"

namespace weft::jinja {
namespace {

// Gives what stands for a character, or nothing to keep it.
using Escaper = std::string (*)(char32_t);

void append_escaped(Text& out, const Text& text, Escaper escape) {
  Budget::spend(text.size() / 2);
  size_t copied = 0;
  for (size_t at = 0; at < text.size();) {
    const Character character = character_at(text.view(), at);
    const std::string escaped = escape(character.code);
    if (!escaped.empty()) {
      out.append(text.slice(copied, at));
      out.append(escaped, text.origin_at(at));
      copied = at + character.size;
    }
    at += character.size;
  }
  out.append(text.slice(copied));
}

std::string escape_for_double_quotes(char32_t code) {
  if (code == '\\') return "\\\\";
  if (code == '\n') return "\\n";
  if (code == '\r') return "\\r";
  if (code == '\t') return "\\t";
  if (is_printable(code)) return {};
  const auto number = static_cast<uint32_t>(code);
  if (code < 0x100) return fmt::format("\\x{:02x}", number);
  return code < 0x10000 ? fmt::format("\\u{:04x}", number) : fmt::format("\\U{:08x}", number);
}

std::string escape_for_single_quotes(char32_t code) {
  return code == '\'' ? "\\'" : escape_for_double_quotes(code);
}

std::string escape_for_json(char32_t code) {
  switch (code) {
    case '"': return "\\\"";
    case '\\': return "\\\\";
    case '\n': return "\\n";
    case '\r': return "\\r";
    case '\t': return "\\t";
    case '\b': return "\\b";
    case '\f': return "\\f";
    default: return code < 0x20 ? fmt::format("\\u{:04x}", static_cast<uint32_t>(code)) : "";
  }
}

std::string escape_for_ascii_json(char32_t code) {
  if (code < 0x7f) return escape_for_json(code);
  if (code < 0x10000) return fmt::format("\\u{:04x}", static_cast<uint32_t>(code));
  const uint32_t above = code - 0x10000;
  return fmt::format("\\u{:04x}\\u{:04x}", 0xd800 + (above >> 10), 0xdc00 + (above & 0x3ff));
}

std::string escape_for_html(char32_t code) {
  switch (code) {
    case '&': return "&amp;";
    case '<': return "&lt;";
    case '>': return "&gt;";
    case '\'': return "&#39;";
    case '"': return "&#34;";
    default: return {};
  }
}

std::string number_repr(const Value& number) {
  Budget::spend(4);
  if (number.is(Kind::kInteger)) return fmt::format("{}", number.as_integer());
  if (number.is_huge_integer())
    return fmt::format("{}", static_cast<uint64_t>(number.as_integer()));
  if (std::isnan(number.as_real())) return "nan";
  // fmt picks the shortest digits and turns to an exponent just where Python does.
  std::string digits = fmt::format("{}", number.as_real());
  if (digits.find_first_of(".ei") == std::string::npos) digits += ".0";
  return digits;
}

void append_repr(Text& out, const Value& value);

void append_string_repr(Text& out, const Value& value) {
  const std::string_view bytes = value.view();
  const bool doubled = bytes.find('\'') != bytes.npos && bytes.find('"') == bytes.npos;
  out.append(doubled ? "\"" : "'", value.origin());
  append_escaped(out, value.text(), doubled ? escape_for_double_quotes : escape_for_single_quotes);
  out.append(doubled ? "\"" : "'", value.origin());
}

void append_items_repr(Text& out, const Value& value) {
  const bool is_tuple = value.is(Kind::kTuple);
  out.append(is_tuple ? "(" : "[", value.origin());
  for (const Value& item : value.items()) {
    if (&item != value.items().begin()) out.append(", ", value.origin());
    append_repr(out, item);
  }
  if (is_tuple && value.items().size() == 1) out.append(",", value.origin());
  out.append(is_tuple ? ")" : "]", value.origin());
}

void append_entries_repr(Text& out, const Value& value) {
  out.append("{", value.origin());
  for (const Dict::Entry& entry : value.entries()) {
    if (&entry != value.entries().begin()) out.append(", ", value.origin());
    append_repr(out, entry.key);
    out.append(": ", value.origin());
    append_repr(out, entry.value);
  }
  out.append("}", value.origin());
}

void append_repr(Text& out, const Value& value) {
  const Budget::Level level;  // A namespace can hold itself.
  switch (value.kind()) {
    case Kind::kUndefined: return out.append("Undefined");
    case Kind::kNone: return out.append("None", value.origin());
    case Kind::kBoolean: return out.append(value ? "True" : "False", value.origin());
    case Kind::kInteger:
    case Kind::kFloat: return out.append(number_repr(value), value.origin());
    case Kind::kString: return append_string_repr(out, value);
    case Kind::kList:
    case Kind::kTuple:
    case Kind::kRange:
    case Kind::kView: return append_items_repr(out, value);
    case Kind::kDict: return append_entries_repr(out, value);
    case Kind::kNamespace:
      out.append("<Namespace ");
      append_entries_repr(out, value);
      return out.append(">");
    default: return out.append(fmt::format("<{}>", value.type_name()));  // Python shows an address.
  }
}

class JsonWriter {
 public:
  JsonWriter(Text& out, const JsonStyle& style) : out_(out), style_(style) {}

  void write(const Value& value) {
    switch (value.kind()) {
      case Kind::kNone: return out_.append("null", value.origin());
      case Kind::kBoolean: return out_.append(value ? "true" : "false", value.origin());
      case Kind::kInteger:
      case Kind::kFloat: return write_number(value);
      case Kind::kString: return write_string(value);
      case Kind::kList:
      case Kind::kTuple: return write_container(value, value.items(), "[", "]");
      case Kind::kDict: return write_container(value, *keys_of(value), "{", "}");
      default: require_defined(value); fail("cannot write {} as JSON", value.type_name());
    }
  }

 private:
  std::shared_ptr<List> keys_of(const Value& dict) const {
    auto keys = iterate(dict);
    return style_.sort_keys ? sorted_by(*keys, *keys, false) : keys;
  }

  void write_number(const Value& value) {
    const double number = value.as_real();
    if (std::isnan(number)) return out_.append("NaN", value.origin());
    if (std::isinf(number))
      return out_.append(number < 0 ? "-Infinity" : "Infinity", value.origin());
    out_.append(number_repr(value), value.origin());
  }

  void write_string(const Value& value) {
    out_.append("\"", value.origin());
    append_escaped(out_, value.text(),
                   style_.ensure_ascii ? escape_for_ascii_json : escape_for_json);
    out_.append("\"", value.origin());
  }

  void write_entry(const Value& dict, const Value& key) {
    const Value* value = dict.entries().find(key);
    if (!value || !(key.is(Kind::kString) || key.is_number() || key.is(Kind::kNone)))
      fail("cannot write this {} as a JSON key", key.type_name());
    const std::string_view quote = key.is(Kind::kString) ? "" : "\"";
    out_.append(quote, key.origin());
    write(key);
    out_.append(quote, key.origin());
    out_.append(style_.key_separator);
    write(*value);
  }

  void write_container(const Value& container, const List& members, std::string_view open,
                       std::string_view close) {
    out_.append(open, container.origin());
    ++depth_;
    for (const Value& member : members) {
      if (&member != members.begin()) out_.append(style_.item_separator);
      start_line();
      if (container.is(Kind::kDict)) {
        write_entry(container, member);
      } else {
        write(member);
      }
    }
    --depth_;
    if (!members.empty()) start_line();
    out_.append(close, container.origin());
  }

  void start_line() {
    if (!style_.indent) return;
    out_.append("\n");
    out_.append_repeated(*style_.indent, depth_);
  }

  Text& out_;
  const JsonStyle& style_;
  int depth_ = 0;
};

}  // namespace

Text to_text(const Value& value) {
  if (value.is(Kind::kString)) return value.text();
  return value.is(Kind::kUndefined) ? Text() : to_repr(value);
}

Text to_repr(const Value& value) {
  Text out;
  append_repr(out, value);
  return out;
}

Text to_json(const Value& value, const JsonStyle& style) {
  Text out;
  JsonWriter(out, style).write(value);
  return out;
}

Text escape_html(const Value& value) {
  if (value.is_markup()) return value.text();
  Text out;
  append_escaped(out, to_text(value), escape_for_html);
  return out;
}

}  // namespace weft::jinja
