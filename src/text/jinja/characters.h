#pragma once

#include <cstddef>
#include <string>
#include <string_view>

// Code points, classified as Python does. All text here is valid UTF-8.
namespace weft::jinja {

inline constexpr size_t kNotFound = std::string_view::npos;

struct Character {
  char32_t code;
  size_t size;  // In bytes.
};

inline bool continues_character(char byte) { return (byte & 0xc0) == 0x80; }
Character character_at(std::string_view text, size_t offset);
Character character_before(std::string_view text, size_t offset);
std::string encode(char32_t code);

bool is_space(char32_t code);
bool is_line_break(char32_t code);
bool is_printable(char32_t code);
bool is_letter(char32_t code);
bool is_digit(char32_t code);
bool is_upper(char32_t code);
bool is_lower(char32_t code);

// Of the mappings to several characters, only those of U+00DF and U+0130 are known.
std::string to_upper(char32_t code);
std::string to_lower(char32_t code);
std::string to_title(char32_t code);

std::string_view without_leading_space(std::string_view text);
std::string_view without_trailing_space(std::string_view text);

// As string_view::find and rfind, but paid for from the budget.
size_t search(std::string_view text, std::string_view part, size_t from = 0);
size_t search_backwards(std::string_view text, std::string_view part);

}  // namespace weft::jinja
