#pragma once

#include <string>
#include <string_view>

namespace weft {

// The error for a key that `section` does not have: what was probably meant, and where it goes.
std::string explain_unknown_key(std::string_view section, std::string_view name);

}  // namespace weft
