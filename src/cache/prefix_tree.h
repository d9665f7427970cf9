#pragma once

#include <algorithm>
#include <array>
#include <functional>
#include <list>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "base/hash.h"
#include "cache/slot_pool.h"
#include "weft/types.h"

namespace weft {

using Tokens = std::span<const TokenId>;

// How likely it is that a prompt will fork at some place.
enum class Likelihood {
  Spare,  // Beyond their share of the pool, these are kept only while memory is free.
  Expected,
};

// One block of some sequence. Only whole blocks have children.
struct PrefixNode {
  struct Share {
    SlotId slot = kNoSlot;
    int keeps = 0;  // Kept windows that need it. Full groups do without.
  };

  // Marks a place from which a sequence can go on.
  struct Keep {
    Likelihood likelihood = Likelihood::Spare;
    uint64_t last_use = 0;
    std::list<PrefixNode*>::iterator in_queue;
    std::vector<int> first_block;  // By group, of the shares that it counts in.
  };

  struct ByTokens {
    bool operator()(Tokens left, Tokens right) const {
      return std::ranges::lexicographical_compare(left, right);
    }
  };

  PrefixNode* parent = nullptr;
  int block = -1;  // A salt's node comes before the first block.
  int end = 0;     // The length of the sequence through this node.
  std::vector<TokenId> tokens;
  Hash128 hash;               // Of the salt and all tokens so far.
  std::vector<Share> shares;  // By group. A state is the one at `end`.
  std::optional<Keep> keep;
  int users = 0;  // Sequences that go on from here.
  std::map<Tokens, std::unique_ptr<PrefixNode>, ByTokens> children;
};

Hash128 extend_hash(const Hash128& parent, Tokens tokens);

// What sequences have computed, for later ones to reuse.
//
// Every node holds its slots of the full groups. Windows and states are held only for keeps, and
// a keep is evicted whole. A leaf that is neither kept nor in use goes at once, so every slot in
// the tree is part of some hit.
class PrefixTree {
 public:
  // A sequence's slot for a group and block, or kNoSlot. For a state, the one at the node's end.
  using Source = std::function<SlotId(int group, int block)>;
  using OnDrop = std::function<void(const PrefixNode& node, int group)>;

  struct Match {
    PrefixNode* node = nullptr;  // Holds the last token of the hit, or is the salt's.
    int length = 0;              // All groups can go on from here.
    int matched = 0;             // The tokens agree up to here.
  };

  PrefixTree(const CacheLayout& layout, SlotPool& pool, OnDrop on_drop);
  PrefixTree(const PrefixTree&) = delete;
  ~PrefixTree();

  // These two find or make a node. A new one must be used or kept before anything is evicted.
  PrefixNode& root(std::string_view salt);
  PrefixNode& extend(PrefixNode& parent, Tokens tokens, const Source& source);

  static PrefixNode* child(const PrefixNode& parent, Tokens tokens);
  Match find(PrefixNode& root, Tokens tokens, bool partial) const;

  static void use(PrefixNode& node) { ++node.users; }
  void leave(PrefixNode& node);

  // Makes the end of a node a place to go on from, and the newest. False if the tree and `source`
  // together lack a slot for that, and then the node may be gone.
  bool keep(PrefixNode& node, Likelihood likelihood, const Source& source);

  // Gives up the least recently used keep, with all that only it made useful. Spare ones go first
  // while there are more than `most_spares`. False if there is no keep.
  bool evict(int most_spares);

 private:
  std::list<PrefixNode*>& queue(Likelihood likelihood) {
    return queues_[static_cast<int>(likelihood)];
  }

  PrefixNode& insert(PrefixNode& parent, Tokens tokens);
  Match best_child(const PrefixNode& parent, Tokens rest, bool partial) const;
  bool serves(const PrefixNode& node, int length) const;
  std::optional<int> first_keepable(const PrefixNode& node, int group, const Source& source) const;
  void enqueue(PrefixNode& node, Likelihood likelihood);
  void drop(PrefixNode& node, int group);
  PrefixNode& remove(PrefixNode& leaf);
  void prune(PrefixNode& from);

  const CacheLayout& layout_;
  SlotPool& pool_;
  OnDrop on_drop_;
  PrefixNode top_;
  std::array<std::list<PrefixNode*>, 2> queues_;  // Oldest first.
  uint64_t clock_ = 0;
};

}  // namespace weft
