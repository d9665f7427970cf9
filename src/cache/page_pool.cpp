#include "cache/page_pool.h"

#include <algorithm>
#include <utility>

#include "base/error.h"

namespace weft {

PagePool::PagePool(const CacheLayout& layout, size_t bytes, PageMemory& memory)
    : memory_(memory), arena_bytes_(layout.arena_bytes()), end_(bytes - bytes % arena_bytes_) {
  for (const size_t page_bytes : layout.size_classes()) sizes_.push_back({page_bytes});
}

void PagePool::allocate(int size_class, PageId& home) {
  SizeClass& size = sizes_[size_class];
  if (size.free.empty()) {
    const size_t arena = take_arena();
    for (size_t at = 0; at + size.bytes <= arena_bytes_; at += size.bytes) {
      size.free.insert(page_at(arena + at));
    }
  }
  home = size.free.extract(size.free.begin()).value();
  if (sizes_.size() > 1) homes_[home] = &home;
}

void PagePool::release(int size_class, PageId page) {
  SizeClass& size = sizes_[size_class];
  memory_.discard(page, size.bytes);
  WEFT_ASSERT(size.free.insert(page).second);
  homes_.erase(page);
}

size_t PagePool::take_arena() {
  if (touched_ < end_) return std::exchange(touched_, touched_ + arena_bytes_);
  const auto roomy = std::ranges::find_if(
      sizes_, [&](const SizeClass& size) { return size.free.size() >= arena_bytes_ / size.bytes; });
  WEFT_ASSERT(roomy != sizes_.end());
  return vacate_arena(*roomy);
}

// Low pages go out first, so the arena of the highest free page is likely to be the emptiest.
size_t PagePool::vacate_arena(SizeClass& size) {
  const size_t arena = byte_offset(*size.free.rbegin()) / arena_bytes_ * arena_bytes_;
  size.free.erase(size.free.lower_bound(page_at(arena)), size.free.end());
  for (size_t at = 0; at + size.bytes <= arena_bytes_; at += size.bytes) {
    const auto live = homes_.extract(page_at(arena + at));
    if (!live) continue;
    PageId& home = *live.mapped();
    home = size.free.extract(size.free.begin()).value();
    homes_[home] = &home;
    memory_.copy(live.key(), home, size.bytes);
    memory_.discard(live.key(), size.bytes);
    ++moves_;
  }
  return arena;
}

}  // namespace weft
