#pragma once

#include <cstdint>
#include <set>
#include <unordered_map>
#include <vector>

#include "cache/layout.h"
#include "cache/page_memory.h"

namespace weft {

// Carves pages of several sizes from equal arenas. A size that runs short takes an arena from
// another, whose pages in it move out of the way, so whatever CacheLayout::bytes_for says will fit
// does fit. A size uses its freed pages before a new arena, which leaves that memory untouched.
class PagePool {
 public:
  PagePool(const CacheLayout& layout, size_t bytes, PageMemory& memory);

  // There must be room. `home` must stay where it is: it is updated if the page moves.
  void allocate(int size_class, PageId& home);
  void release(int size_class, PageId page);

  // Changes whenever a page has moved.
  uint64_t moves() const { return moves_; }

 private:
  struct SizeClass {
    size_t bytes = 0;
    std::set<PageId> free;
  };

  size_t take_arena();
  size_t vacate_arena(SizeClass& size);

  PageMemory& memory_;
  size_t arena_bytes_;
  size_t end_;
  size_t touched_ = 0;
  std::vector<SizeClass> sizes_;
  std::unordered_map<PageId, PageId*> homes_;  // Empty with one size, where nothing ever moves.
  uint64_t moves_ = 0;
};

}  // namespace weft
