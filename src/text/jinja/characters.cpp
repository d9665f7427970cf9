#include "text/jinja/characters.h"

#include <utf8proc.h>

#include <cstring>

#include "text/jinja/budget.h"

namespace weft::jinja {
namespace {

constexpr char32_t kSharpS = 0xdf;
constexpr char32_t kDottedCapitalI = 0x130;

utf8proc_category_t category(char32_t code) { return utf8proc_category(code); }

}  // namespace

Character character_at(std::string_view text, size_t offset) {
  const auto* bytes = reinterpret_cast<const utf8proc_uint8_t*>(text.data()) + offset;
  if (*bytes < 0x80) return {*bytes, 1};
  utf8proc_int32_t code = 0;
  const auto size = utf8proc_iterate(bytes, text.size() - offset, &code);
  if (size <= 0) return {0xfffd, 1};
  return {static_cast<char32_t>(code), static_cast<size_t>(size)};
}

Character character_before(std::string_view text, size_t offset) {
  size_t start = offset - 1;
  while (start > 0 && continues_character(text[start])) --start;
  return {character_at(text, start).code, offset - start};
}

std::string encode(char32_t code) {
  utf8proc_uint8_t bytes[4];
  return {bytes, bytes + utf8proc_encode_char(code, bytes)};
}

bool is_line_break(char32_t code) {
  return (code >= 0x0a && code <= 0x0d) || (code >= 0x1c && code <= 0x1e) || code == 0x85 ||
         code == 0x2028 || code == 0x2029;
}

bool is_space(char32_t code) {
  return code == ' ' || code == '\t' || code == 0x1f || is_line_break(code) ||
         (code >= 0x80 && category(code) == UTF8PROC_CATEGORY_ZS);
}

bool is_printable(char32_t code) {
  if (code < 0x80) return code >= 0x20 && code != 0x7f;
  // Separators and controls are the categories from ZS on.
  return category(code) != UTF8PROC_CATEGORY_CN && category(code) < UTF8PROC_CATEGORY_ZS;
}

bool is_letter(char32_t code) {
  return category(code) >= UTF8PROC_CATEGORY_LU && category(code) <= UTF8PROC_CATEGORY_LO;
}

bool is_digit(char32_t code) { return category(code) == UTF8PROC_CATEGORY_ND; }
bool is_upper(char32_t code) { return category(code) == UTF8PROC_CATEGORY_LU; }
bool is_lower(char32_t code) { return category(code) == UTF8PROC_CATEGORY_LL; }

std::string to_upper(char32_t code) {
  return code == kSharpS ? "SS" : encode(utf8proc_toupper(code));
}

std::string to_lower(char32_t code) {
  return code == kDottedCapitalI ? "i\u0307" : encode(utf8proc_tolower(code));
}

std::string to_title(char32_t code) {
  return code == kSharpS ? "Ss" : encode(utf8proc_totitle(code));
}

std::string_view without_leading_space(std::string_view text) {
  while (!text.empty()) {
    Budget::spend(1);
    const Character first = character_at(text, 0);
    if (!is_space(first.code)) break;
    text.remove_prefix(first.size);
  }
  return text;
}

std::string_view without_trailing_space(std::string_view text) {
  while (!text.empty()) {
    Budget::spend(1);
    const Character last = character_before(text, text.size());
    if (!is_space(last.code)) break;
    text.remove_suffix(last.size);
  }
  return text;
}

size_t search(std::string_view text, std::string_view part, size_t from) {
  if (from > text.size() || part.size() > text.size() - from) return std::string_view::npos;
  if (part.empty()) return from;
  const void* match = memmem(text.data() + from, text.size() - from, part.data(), part.size());
  const size_t end = match ? static_cast<const char*>(match) - text.data() : text.size();
  Budget::spend_on_bytes(end - from + part.size());
  return match ? end : std::string_view::npos;
}

size_t search_backwards(std::string_view text, std::string_view part) {
  for (size_t end = text.size(); end >= part.size(); --end) {
    Budget::spend_on_bytes(part.size());
    if (text.substr(0, end).ends_with(part)) return end - part.size();
  }
  return std::string_view::npos;
}

}  // namespace weft::jinja
