#pragma once

#include <vector>

#include "cache/page.h"

namespace weft {

// The block tables of one sequence, for all layers: table[block * layers + layer].
using BlockTable = std::vector<PageId>;

// Hands out slots. A slot is one block's pages for all layers. Slots that have been used before
// go out first, so the memory behind the others is never touched.
class PagePool {
 public:
  PagePool(int slots, int layers, size_t page_bytes = kPageAlignment)
      : slots_(slots), layers_(layers), page_bytes_(page_bytes) {}

  int slots() const { return slots_; }
  int free_slots() const { return slots_ - touched_ + static_cast<int>(released_.size()); }

  // Extends the table to hold `tokens`. There must be room.
  void grow(BlockTable& table, int tokens);
  void release(BlockTable& table);

 private:
  int slots_;
  int layers_;
  size_t page_bytes_;
  int touched_ = 0;
  std::vector<int> released_;
};

}  // namespace weft
