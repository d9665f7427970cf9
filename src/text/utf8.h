#pragma once

#include <string>
#include <string_view>

namespace weft {

// Replaces each byte that is not part of a valid UTF-8 character with U+FFFD.
std::string repair_utf8(std::string_view text);

}  // namespace weft
