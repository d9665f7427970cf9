#pragma once

#include <cstddef>
#include <cstdint>

namespace weft {

// A page holds one layer's K and V for a block of consecutive tokens, or one layer's recurrent
// state. Kernels read K and V this many tokens at a time, so a block is a multiple of it.
inline constexpr int kPageTokens = 32;

// Pages start at multiples of this many bytes.
inline constexpr size_t kPageAlignment = 256;

// Where a page starts in the pool, in units of kPageAlignment.
enum class PageId : int32_t {};

// In a block table: a block that has left the window, or a layer with no pages of its own.
inline constexpr PageId kNoPage{-1};

constexpr ptrdiff_t byte_offset(PageId page) {
  return static_cast<ptrdiff_t>(page) * ptrdiff_t{kPageAlignment};
}

constexpr PageId page_at(size_t offset) { return static_cast<PageId>(offset / kPageAlignment); }

}  // namespace weft
