#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

namespace weft {

inline constexpr std::string_view kReplacementCharacter = "\xef\xbf\xbd";

bool is_valid_utf8(std::string_view text);

// Replaces each broken character, and each stray byte, with one U+FFFD, as Python and Rust do.
std::string repair_utf8(std::string_view text);

// How many bytes at the end of `text` begin a character that more bytes could still complete.
size_t unfinished_utf8_length(std::string_view text);

// The rest are for text that is known to be valid.

struct Utf8Character {
  char32_t code_point = 0;
  size_t length = 0;
};

inline bool is_utf8_continuation(char byte) { return (byte & 0xc0) == 0x80; }

inline int64_t count_characters(std::string_view text) {
  return std::ssize(text) - std::ranges::count_if(text, is_utf8_continuation);
}

// The character that starts at `offset`.
inline Utf8Character character_at(std::string_view text, size_t offset) {
  const auto lead = static_cast<unsigned char>(text[offset]);
  if (lead < 0x80) return {lead, 1};
  const size_t length = 2 + (lead >= 0xe0) + (lead >= 0xf0);
  char32_t code_point = lead & (0x7f >> length);
  for (size_t i = 1; i < length; ++i) code_point = code_point << 6 | (text[offset + i] & 0x3f);
  return {code_point, length};
}

// The character that ends at `offset`.
Utf8Character character_before(std::string_view text, size_t offset);

void append_utf8(std::string& text, char32_t code_point);

}  // namespace weft
