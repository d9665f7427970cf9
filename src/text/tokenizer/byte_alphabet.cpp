#include "text/tokenizer/byte_alphabet.h"

#include <array>
#include <cstdint>

#include "text/utf8.h"

namespace weft {
namespace {

struct Alphabet {
  std::array<char32_t, 256> letter_of_byte{};
  std::array<int16_t, 512> byte_of_letter{};  // -1 for none.
};

// A byte that prints in Latin-1 is its own letter. The others take U+0100 and on, in order.
constexpr Alphabet kAlphabet = [] {
  Alphabet alphabet;
  alphabet.byte_of_letter.fill(-1);
  char32_t next_spare = 0x100;
  for (int16_t byte = 0; byte < 256; ++byte) {
    const bool prints = (byte > ' ' && byte < 0x7f) || (byte > 0xa0 && byte != 0xad);
    const char32_t letter = prints ? byte : next_spare++;
    alphabet.letter_of_byte[byte] = letter;
    alphabet.byte_of_letter[letter] = byte;
  }
  return alphabet;
}();

}  // namespace

void append_spelling(std::string& spelling, std::string_view bytes) {
  for (const char byte : bytes) {
    append_utf8(spelling, kAlphabet.letter_of_byte[static_cast<unsigned char>(byte)]);
  }
}

void append_spelled_bytes(std::string& bytes, std::string_view spelling) {
  const size_t start = bytes.size();
  // Every letter takes one or two bytes. A GGUF's spellings need not be valid UTF-8.
  for (size_t i = 0; i < spelling.size(); ++i) {
    size_t letter = static_cast<unsigned char>(spelling[i]);
    if (letter >= 0x80) {
      const bool is_pair = letter >= 0xc2 && letter <= 0xc7 && i + 1 < spelling.size() &&
                           is_utf8_continuation(spelling[i + 1]);
      letter = is_pair ? character_at(spelling, i++).code_point : 0;
    }
    if (kAlphabet.byte_of_letter[letter] < 0) {
      bytes.resize(start);
      bytes += spelling;
      return;
    }
    bytes += static_cast<char>(kAlphabet.byte_of_letter[letter]);
  }
}

}  // namespace weft
