#pragma once

#include <cstdint>

namespace weft {

// A page holds K and V of one layer for a block: this many consecutive tokens.
inline constexpr int kPageTokens = 32;

// A page's place in the pool, counted in pages of its own layer's size.
enum class PageId : int32_t {};

}  // namespace weft
