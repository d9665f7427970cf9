#pragma once

#include <span>
#include <vector>

#include "cache/page_pool.h"

namespace weft {

enum class SlotId : int32_t {};
inline constexpr SlotId kNoSlot{-1};

// The slots of all groups, from one pool. Sequences pin a slot and the prefix tree retains it; it
// is freed when the last of either lets go. So all that is not pinned can be had by evicting.
class SlotPool {
 public:
  SlotPool(const CacheLayout& layout, size_t bytes, PageMemory& memory);

  const SlotCounts& used() const { return used_; }
  const SlotCounts& pinned() const { return pinned_; }
  bool fits(const SlotCounts& base, const SlotCounts& more) const;

  // These two need room, and give a slot that is pinned once.
  SlotId allocate(int group);
  SlotId clone(SlotId original);

  // Each of these four passes over kNoSlot.
  SlotId pin(SlotId id);
  void unpin(SlotId id);
  SlotId retain(SlotId id);
  void release(SlotId id);

  int pins(SlotId id) const { return id == kNoSlot ? 0 : slot(id).pins; }
  bool has_one_holder(SlotId id) const { return slot(id).pins + slot(id).retains == 1; }

  // In the order of the group's layers. They may move when a slot is allocated.
  std::span<const PageId> pages(SlotId id) const { return slot(id).pages; }
  uint64_t moves() const { return pages_.moves(); }

  // The bytes of all of a slot's pages.
  void read(SlotId id, std::span<std::byte> bytes);
  void write(SlotId id, std::span<const std::byte> bytes);

 private:
  struct Slot {
    int group = 0;
    int pins = 0;
    int retains = 0;
    std::vector<PageId> pages;
  };

  Slot& slot(SlotId id) { return slots_[static_cast<size_t>(id)]; }
  const Slot& slot(SlotId id) const { return slots_[static_cast<size_t>(id)]; }
  size_t page_bytes(SlotId id) const { return layout_.groups()[slot(id).group].page_bytes; }
  void free_if_unheld(SlotId id);

  const CacheLayout& layout_;
  size_t bytes_;
  PageMemory& memory_;
  PagePool pages_;
  std::vector<Slot> slots_;
  std::vector<SlotId> spare_ids_;
  SlotCounts used_;
  SlotCounts pinned_;
  mutable SlotCounts sum_;
};

}  // namespace weft
