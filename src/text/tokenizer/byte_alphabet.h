#pragma once

#include <string>
#include <string_view>

// Byte-level vocabularies spell each byte as a printable character: a space is "Ġ".
namespace weft {

void append_spelling(std::string& spelling, std::string_view bytes);

// The reverse. A spelling with any character from outside the alphabet stands for itself.
void append_spelled_bytes(std::string& bytes, std::string_view spelling);

}  // namespace weft
