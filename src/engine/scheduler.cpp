#include "engine/scheduler.h"

#include "base/arithmetic.h"

namespace weft {
namespace {

int slots_at_longest(const Sequence& sequence) {
  return ceil_div(sequence.max_length - 1, kPageTokens);
}

}  // namespace

void Scheduler::remove(const Sequence& sequence) {
  if (std::erase(running_, &sequence) > 0) {
    unreserved_slots_ += slots_at_longest(sequence);
  } else {
    std::erase(waiting_, &sequence);
  }
}

void Scheduler::admit() {
  while (!waiting_.empty() && std::ssize(running_) < limits_.max_outputs &&
         slots_at_longest(*waiting_.front()) <= unreserved_slots_) {
    unreserved_slots_ -= slots_at_longest(*waiting_.front());
    running_.push_back(waiting_.front());
    waiting_.pop_front();
  }
}

std::span<const Chunk> Scheduler::plan() {
  admit();
  chunks_.clear();
  int rows = limits_.max_rows;
  int outputs = limits_.max_outputs;
  for (const bool decoding : {true, false}) {
    for (Sequence* sequence : running_) {
      if ((sequence->pending() == 1) != decoding) continue;
      Chunk chunk{sequence, std::min(sequence->pending(), rows)};
      chunk.tokens -= std::max(0, chunk.outputs() - outputs);
      if (chunk.tokens == 0) continue;
      rows -= chunk.tokens;
      outputs -= chunk.outputs();
      chunks_.push_back(chunk);
    }
  }
  return chunks_;
}

}  // namespace weft
