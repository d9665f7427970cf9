#include "cache/page_pool.h"

#include "base/arithmetic.h"
#include "base/error.h"

namespace weft {

void PagePool::grow(BlockTable& table, int tokens) {
  while (std::ssize(table) < int64_t{ceil_div(tokens, kPageTokens)} * layers_) {
    WEFT_ASSERT(free_slots() > 0);
    if (released_.empty()) released_.push_back(touched_++);
    for (int layer = 0; layer < layers_; ++layer) {
      table.push_back(page_at((released_.back() * layers_ + layer) * page_bytes_));
    }
    released_.pop_back();
  }
}

void PagePool::release(BlockTable& table) {
  for (; !table.empty(); table.resize(table.size() - layers_)) {
    released_.push_back(static_cast<int>(byte_offset(table.back()) / page_bytes_) / layers_);
  }
}

}  // namespace weft
