#pragma once

#include <optional>

// Characters as Hugging Face's `tokenizers` sees them. Its parts follow different versions of
// Unicode, none of them the one in the system's PCRE2 or utf8proc, and models were trained so.
namespace weft {

bool is_white_space(char32_t character);

// A letter, mark, digit or connector.
bool is_word_character(char32_t character);

// For a character that PCRE2 may class otherwise than Oniguruma does: one of the same length in
// UTF-8 that PCRE2 puts in the right class.
std::optional<char32_t> pattern_stand_in(char32_t character);

// Whether NFC must leave a character alone, and never reorder or compose across it.
bool is_inert_in_nfc(char32_t character);

}  // namespace weft
