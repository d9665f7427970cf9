#pragma once

#include <deque>
#include <span>
#include <vector>

#include "engine/sequence.h"
#include "model/decoder.h"

namespace weft {

// Continuous batching, first come first served. A sequence starts once the cache has room for it
// at its longest, so none is ever evicted. Decode tokens go first in a step, and prompts fill the
// rest in chunks.
class Scheduler {
 public:
  Scheduler(const DecoderLimits& limits, int slots) : limits_(limits), unreserved_slots_(slots) {}

  // The caller keeps the sequence alive until it removes it.
  void add(Sequence& sequence) { waiting_.push_back(&sequence); }
  void remove(const Sequence& sequence);

  // The next step. Empty only if there are no sequences.
  std::span<const Chunk> plan();

 private:
  void admit();

  DecoderLimits limits_;
  int unreserved_slots_;
  std::deque<Sequence*> waiting_;
  std::vector<Sequence*> running_;
  std::vector<Chunk> chunks_;
};

}  // namespace weft
