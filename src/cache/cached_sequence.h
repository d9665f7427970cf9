#pragma once

#include <vector>

#include "cache/prefix_tree.h"

namespace weft {

// A place where a later prompt may part from this one.
struct ForkPoint {
  int position = 0;
  Likelihood likelihood = Likelihood::Expected;
};

// Where the step that is being planned finds one sequence's pages.
struct PageTables {
  std::vector<PageId> blocks;  // [block * layers + layer]
  // Recurrent states, [i * layers + layer]. The step reads the first, and writes each other one
  // when it has computed as many tokens as `state_positions` says.
  std::vector<PageId> states;
  std::vector<int> state_positions;
};

// What one sequence holds in a KvCache. It stays in one place while it is open.
class CachedSequence {
 public:
  bool is_open() const { return !groups_.empty(); }

  // The tokens below this are computed and final. It never falls.
  int history() const { return history_; }
  // The tokens that have room. It grows for a step, and falls back when drafts are rejected.
  int capacity() const { return capacity_; }
  // The capacity before it last grew: the first position of the step.
  int first_new() const { return first_new_; }

 private:
  friend class KvCache;

  struct Held {
    // By block, or for states as in state_positions_. A stale or scratch block has no slot.
    std::vector<SlotId> slots;
    int released = 0;  // The blocks below this are gone.
    // Each scratch block is one page of these slots, which all layers of the group write in turn.
    std::vector<int> scratch_blocks;
    std::vector<SlotId> scratch_slots;
  };

  int history_ = 0;
  int capacity_ = 0;
  int first_new_ = 0;
  int promised_ = 0;
  std::vector<Held> groups_;
  std::vector<int> state_positions_;  // Ascending, from the history.
  std::vector<ForkPoint> forks_;
  PrefixNode* node_ = nullptr;  // Of the last whole block that is committed. Null without reuse.

  PageTables tables_;
  int fresh_blocks_ = 0;  // tables_ is right below this block,
  uint64_t moves_ = 0;    // unless pages have moved since.
};

}  // namespace weft
