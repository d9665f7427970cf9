#pragma once

#include <memory>
#include <vector>

#include "cache/prefix_tree.h"
#include "cache/tier.h"

namespace weft {

// Either tier may be absent.
struct TierSet {
  std::unique_ptr<Tier> host;  // Takes slots as they are evicted.
  std::unique_ptr<Tier> disk;  // Takes them as they are kept, so that a crash loses little.
  Hash128 identity;            // Of the model and all settings that change a slot's bytes.
};

// Moves slots between the pool and the tiers below it.
class LowerTiers {
 public:
  // A node's hash, and the slots that the tree has for it.
  struct Block {
    Hash128 hash;
    const PrefixNode* node = nullptr;

    SlotId slot(int group) const { return node ? node->shares[group].slot : kNoSlot; }
  };

  // The tree and the tiers together have all that it takes to go on from `length`.
  struct Hit {
    int length = 0;
    int matched = 0;  // They have the full groups' blocks up to here.
    std::vector<Block> blocks;
  };

  LowerTiers(const CacheLayout& layout, SlotPool& pool, TierSet tiers)
      : layout_(layout), pool_(pool), tiers_(std::move(tiers)) {}

  bool empty() const { return !tiers_.host && !tiers_.disk; }

  void evicted(const PrefixNode& node, int group);
  void kept(const PrefixNode& node);

  // The longest hit. Its length is 0 unless it is longer than `to_beat`.
  Hit find(const PrefixNode& root, Tokens tokens, int to_beat) const;
  bool has(const Block& block, int group) const;
  // After a failure, `has` no longer reports that entry.
  bool load(const Block& block, int group, SlotId into);

 private:
  TierKey key(const Hash128& node, int group) const;
  void store(Tier& tier, const PrefixNode& node, int group);
  bool completes(std::span<const Block> before, const Block& last, int length) const;

  const CacheLayout& layout_;
  SlotPool& pool_;
  TierSet tiers_;
  std::vector<std::byte> bytes_;
};

}  // namespace weft
