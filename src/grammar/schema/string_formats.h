#pragma once

#include <optional>
#include <string_view>

#include "grammar/regex/regex.h"

namespace weft {

// The usual spellings of a value of `format`. Absent for a name that has no rule here, which JSON
// Schema takes as a mere annotation.
std::optional<Regex> string_format(std::string_view name, LengthRange length);

}  // namespace weft
