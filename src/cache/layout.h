#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "cache/page.h"

namespace weft {

enum class GroupKind {
  Full,    // K and V of every token.
  Window,  // K and V of the last tokens.
  State,   // A recurrent state of fixed size.
};

// What one layer keeps.
struct LayerNeeds {
  GroupKind kind = GroupKind::Full;
  int window = 0;         // Counts the token itself.
  size_t page_bytes = 0;  // 0 if it has no pages of its own.
  bool lent = false;      // Later layers read its pages, so they cannot be scratch.

  bool operator==(const LayerNeeds&) const = default;
};

// Layers with the same needs. A slot is one page for each of them.
struct LayerGroup : LayerNeeds {
  std::vector<int> layers;
  int size_class = 0;

  size_t slot_bytes() const { return page_bytes * layers.size(); }
};

struct CacheOptions {
  int block_tokens = kPageTokens;
  int max_rewind = 0;  // The most tokens that a step may compute and then take back.
  bool reuse = true;
  bool partial_reuse = true;
  bool scratch = true;
  int stride = 0;  // Between spare kept windows. 0 chooses it from the windows.
};

using SlotCounts = std::vector<int>;  // By group.

// The arithmetic of a model's cache: its groups, which blocks each must hold, and what they cost.
class CacheLayout {
 public:
  CacheLayout() = default;
  CacheLayout(std::span<const LayerNeeds> layers, const CacheOptions& options);

  const CacheOptions& options() const { return options_; }
  int block_tokens() const { return options_.block_tokens; }
  int layers() const { return layers_; }
  const std::vector<LayerGroup>& groups() const { return groups_; }
  int group_count() const { return static_cast<int>(groups_.size()); }
  bool has(GroupKind kind) const;
  bool is_all_full() const { return !has(GroupKind::Window) && !has(GroupKind::State); }

  int blocks(int tokens) const;
  // After `history` tokens, no later token reads the blocks below this.
  int stale_blocks(int group, int history) const;
  // The same, less what a kept window adds: one block, so that a prompt may fork a little early.
  int releasable_blocks(int group, int history) const;
  // The most slots that a sequence needs on its way to `length`, a token at a time.
  SlotCounts peak_slots(int length) const;

  // The most that a keep adds to the full groups' pages, and what one recurrent state takes.
  size_t keep_bytes() const;
  size_t state_bytes() const;

  // Pages of each size are carved from arenas, which are all of one size.
  const std::vector<size_t>& size_classes() const { return size_classes_; }
  size_t arena_bytes() const { return arena_bytes_; }
  size_t bytes_for(const SlotCounts& slots) const;

 private:
  CacheOptions options_;
  int layers_ = 0;
  std::vector<LayerGroup> groups_;
  std::vector<size_t> size_classes_;
  size_t arena_bytes_ = 0;
};

}  // namespace weft
