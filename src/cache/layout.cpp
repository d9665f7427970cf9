#include "cache/layout.h"

#include <algorithm>
#include <cstdint>

#include "base/arithmetic.h"

namespace weft {
namespace {

// The windows kept at strides then hold about a quarter of a windowed group's blocks.
constexpr int kWindowsPerStride = 4;
constexpr int kShortestStride = 1024;

// The smallest few of the largest page that no size of page leaves more than 3% of unused.
size_t choose_arena_bytes(const std::vector<size_t>& sizes) {
  const size_t largest = std::ranges::max(sizes);
  size_t arena = largest;
  while (std::ranges::any_of(sizes, [&](size_t size) { return arena % size * 32 > arena; })) {
    arena += largest;
  }
  return arena;
}

}  // namespace

CacheLayout::CacheLayout(std::span<const LayerNeeds> layers, const CacheOptions& options)
    : options_(options), layers_(static_cast<int>(layers.size())) {
  int widest = 0;
  for (int layer = 0; layer < layers_; ++layer) {
    LayerNeeds needs = layers[layer];
    if (needs.page_bytes == 0) continue;
    needs.page_bytes = round_up(needs.page_bytes, kPageAlignment);
    needs.lent &= needs.kind == GroupKind::Window;
    widest = std::max(widest, needs.window);

    auto group = std::ranges::find_if(groups_, [&](const LayerNeeds& own) { return own == needs; });
    if (group == groups_.end()) group = groups_.insert(group, LayerGroup{needs});
    group->layers.push_back(layer);

    auto size = std::ranges::find(size_classes_, needs.page_bytes);
    if (size == size_classes_.end()) size = size_classes_.insert(size, needs.page_bytes);
    group->size_class = static_cast<int>(size - size_classes_.begin());
  }
  arena_bytes_ = choose_arena_bytes(size_classes_);
  if (options_.stride == 0) options_.stride = std::max(kShortestStride, kWindowsPerStride * widest);
  options_.stride = round_up(options_.stride, block_tokens());
}

bool CacheLayout::has(GroupKind kind) const {
  return std::ranges::find(groups_, kind, &LayerGroup::kind) != groups_.end();
}

int CacheLayout::blocks(int tokens) const { return ceil_div(tokens, block_tokens()); }

int CacheLayout::stale_blocks(int group, int history) const {
  if (groups_[group].kind != GroupKind::Window) return 0;
  return std::max(0, history + 1 - groups_[group].window) / block_tokens();
}

int CacheLayout::releasable_blocks(int group, int history) const {
  return stale_blocks(group, history - (options_.reuse ? block_tokens() : 0));
}

SlotCounts CacheLayout::peak_slots(int length) const {
  SlotCounts slots;
  for (const LayerGroup& group : groups_) {
    // A window may straddle one more block than it fills.
    const int window_slots = blocks(std::max(0, group.window - 1)) + (options_.reuse ? 2 : 1);
    switch (group.kind) {
      case GroupKind::Full: slots.push_back(blocks(length)); break;
      case GroupKind::Window: slots.push_back(std::min(blocks(length), window_slots)); break;
      // One to read, which others may share, and one to write.
      case GroupKind::State: slots.push_back(2); break;
    }
  }
  return slots;
}

size_t CacheLayout::keep_bytes() const {
  size_t bytes = state_bytes();
  for (const LayerGroup& group : groups_) {
    if (group.kind == GroupKind::Window) bytes += (blocks(group.window) + 2) * group.slot_bytes();
  }
  return bytes;
}

size_t CacheLayout::state_bytes() const {
  size_t bytes = 0;
  for (const LayerGroup& group : groups_) {
    if (group.kind == GroupKind::State) bytes += group.slot_bytes();
  }
  return bytes;
}

size_t CacheLayout::bytes_for(const SlotCounts& slots) const {
  size_t arenas = 0;
  for (int size_class = 0; size_class < std::ssize(size_classes_); ++size_class) {
    size_t pages = 0;
    for (int group = 0; group < group_count(); ++group) {
      if (groups_[group].size_class != size_class) continue;
      pages += slots[group] * groups_[group].layers.size();
    }
    arenas += ceil_div(pages, arena_bytes_ / size_classes_[size_class]);
  }
  return arenas * arena_bytes_;
}

}  // namespace weft
