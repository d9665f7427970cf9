#include "cache/slot_pool.h"

#include <algorithm>
#include <functional>

#include "base/error.h"

namespace weft {

SlotPool::SlotPool(const CacheLayout& layout, size_t bytes, PageMemory& memory)
    : layout_(layout),
      bytes_(bytes),
      memory_(memory),
      pages_(layout, bytes, memory),
      used_(layout.group_count()),
      pinned_(layout.group_count()),
      sum_(layout.group_count()) {}

bool SlotPool::fits(const SlotCounts& base, const SlotCounts& more) const {
  std::ranges::transform(base, more, sum_.begin(), std::plus());
  return layout_.bytes_for(sum_) <= bytes_;
}

SlotId SlotPool::allocate(int group) {
  if (spare_ids_.empty()) {
    spare_ids_.push_back(static_cast<SlotId>(slots_.size()));
    slots_.emplace_back();
  }
  const SlotId id = spare_ids_.back();
  spare_ids_.pop_back();
  const LayerGroup& shape = layout_.groups()[group];
  slot(id).group = group;
  slot(id).pages.resize(shape.layers.size());
  for (PageId& page : slot(id).pages) pages_.allocate(shape.size_class, page);
  ++used_[group];
  return pin(id);
}

SlotId SlotPool::clone(SlotId original) {
  const SlotId id = allocate(slot(original).group);
  for (size_t i = 0; i < pages(id).size(); ++i) {
    memory_.copy(pages(original)[i], pages(id)[i], page_bytes(id));
  }
  return id;
}

SlotId SlotPool::pin(SlotId id) {
  if (id != kNoSlot && slot(id).pins++ == 0) ++pinned_[slot(id).group];
  return id;
}

void SlotPool::unpin(SlotId id) {
  if (id == kNoSlot) return;
  WEFT_ASSERT(slot(id).pins > 0);
  if (--slot(id).pins == 0) --pinned_[slot(id).group];
  free_if_unheld(id);
}

SlotId SlotPool::retain(SlotId id) {
  if (id != kNoSlot) ++slot(id).retains;
  return id;
}

void SlotPool::release(SlotId id) {
  if (id == kNoSlot) return;
  WEFT_ASSERT(slot(id).retains > 0);
  --slot(id).retains;
  free_if_unheld(id);
}

void SlotPool::free_if_unheld(SlotId id) {
  const Slot& own = slot(id);
  if (own.pins + own.retains > 0) return;
  for (const PageId page : own.pages) pages_.release(layout_.groups()[own.group].size_class, page);
  --used_[own.group];
  spare_ids_.push_back(id);
}

void SlotPool::read(SlotId id, std::span<std::byte> bytes) {
  const size_t size = page_bytes(id);
  for (size_t i = 0; i < pages(id).size(); ++i) {
    memory_.read(pages(id)[i], bytes.subspan(i * size, size));
  }
}

void SlotPool::write(SlotId id, std::span<const std::byte> bytes) {
  const size_t size = page_bytes(id);
  for (size_t i = 0; i < pages(id).size(); ++i) {
    memory_.write(pages(id)[i], bytes.subspan(i * size, size));
  }
}

}  // namespace weft
