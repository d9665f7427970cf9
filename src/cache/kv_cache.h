#pragma once

#include <string_view>
#include <vector>

#include "cache/cached_sequence.h"
#include "cache/lower_tiers.h"

namespace weft {

struct Prompt {
  Tokens reusable;  // The tokens that need not be computed if the cache has them.
  std::string_view salt;
  std::span<const ForkPoint> forks;
};

// Gives sequences their pages, and keeps what they leave for others to reuse. It knows slots and
// tables, and leaves bytes to PageMemory. A step is `grow`, then `tables`, then `commit`.
class KvCache {
 public:
  KvCache(CacheLayout layout, size_t bytes, PageMemory& memory, TierSet tiers = {});

  const CacheLayout& layout() const { return layout_; }
  const SlotPool& pool() const { return pool_; }

  // Starts a sequence at its longest hit. False, with nothing done, unless it could reach the
  // length `promised` while every open sequence reaches its own.
  bool open(CachedSequence& sequence, const Prompt& prompt, int promised);
  // As `open`, but at the history of `parent`, whose pages it shares.
  bool fork(CachedSequence& child, const CachedSequence& parent, int promised);
  // Lets go of a sequence's pages, and keeps its history for reuse.
  void close(CachedSequence& sequence, Tokens tokens);

  // Makes room for a step up to `capacity`, of which the last `rewindable` tokens, at most
  // max_rewind, may be taken back. False, with nothing done, if evicting cannot make the room.
  // Steps may follow each other without a commit if all their tokens are rewindable.
  bool grow(CachedSequence& sequence, int capacity, int rewindable = 0);
  // Valid until the next call that is not `tables`.
  const PageTables& tables(CachedSequence& sequence) const;
  // After the step: `history` tokens stand, and the rest of the capacity is rewound.
  void commit(CachedSequence& sequence, Tokens tokens, int history);
  // In place of the step.
  void undo_grow(CachedSequence& sequence) { commit(sequence, {}, sequence.history_); }

  // Each draft takes a recurrent state, and too many would push the kept prompts out.
  int most_drafts() const { return most_drafts_; }

  // Evicts all that no sequence holds.
  void evict_all();

 private:
  // What a step adds to a sequence.
  struct Growth {
    std::vector<ForkPoint> keeps;
    std::vector<int> state_positions;
    SlotCounts slots;
  };

  GroupKind kind(int group) const { return layout_.groups()[group].kind; }
  bool make_room(const SlotCounts& slots, int new_spares = 0);

  // kv_cache_open.cpp
  bool can_promise(int length, int shared_blocks, const PrefixTree::Source& shared) const;
  int outstanding(const CachedSequence& sequence, int group) const;
  void begin(CachedSequence& sequence, PrefixNode* node, int history);
  bool share(CachedSequence& sequence, PrefixNode* node, int history,
             const PrefixTree::Source& from);
  bool share_match(CachedSequence& sequence, const PrefixTree::Match& match);
  bool restore(PrefixNode& root, Tokens tokens, const LowerTiers::Hit& hit);
  void let_go(CachedSequence& sequence);

  // kv_cache.cpp
  void list_keeps(const CachedSequence& sequence, int from, int to,
                  std::vector<ForkPoint>& keeps) const;
  bool is_scratch(int group, int block, int capacity) const;
  bool overwrites_state(const CachedSequence& sequence, int group, int certain) const;
  int limit_spares(int most);
  void plan_growth(const CachedSequence& sequence, int capacity, int certain);
  void take_growth(CachedSequence& sequence, int capacity, int certain);
  PrefixTree::Source source(const CachedSequence& sequence, int position) const;
  void publish(CachedSequence& sequence, Tokens tokens, int length);
  void keep(CachedSequence& sequence, Tokens tokens, ForkPoint point);
  void release_unneeded(CachedSequence& sequence);

  CacheLayout layout_;
  SlotPool pool_;
  LowerTiers tiers_;
  PrefixTree tree_;
  int most_spares_;  // Once the pool is full.
  int most_drafts_;
  std::vector<const CachedSequence*> open_;
  Growth growth_;
};

}  // namespace weft
