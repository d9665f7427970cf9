#pragma once

#include <cstddef>

namespace weft {

inline constexpr size_t kMib = size_t{1} << 20;

}  // namespace weft
