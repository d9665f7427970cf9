#include "engine/step_loop.h"

namespace weft {

Batch StepLoop::step(const OnToken& on_token) {
  const Batch batch = scheduler_.plan();
  if (batch.empty()) return batch;
  const std::span<const Token> outputs = runner_.run(batch);
  cost_.observe(runner_.rows(), runner_.device_seconds());

  int row = 0;
  for (Sequence* sequence : batch) {
    const int count = sequence->outputs();
    const int drafts = static_cast<int>(sequence->drafts.size());
    const int accepted = settle(*sequence, outputs.subspan(row, count), row, on_token);
    runner_.cache().commit(sequence->cache, sequence->tokens,
                           sequence->cache.capacity() - drafts + accepted);
    sequence->drafted_tokens += drafts;
    sequence->accepted_tokens += accepted;
    sequence->drafts.clear();
    row += count;
  }
  return batch;
}

// Each row draws just as it would without drafts. A draft stands if it is the token drawn, and only
// then does the row after it count. Returns how many stand.
int StepLoop::settle(Sequence& sequence, std::span<const Token> outputs, int first_row,
                     const OnToken& on_token) {
  int accepted = 0;
  for (int i = 0; i < std::ssize(outputs); ++i) {
    const Token& token = outputs[i];
    const bool is_scored = sequence.next_output++ < sequence.length();
    if (!is_scored && token.id != kNoToken) {
      sequence.tokens.push_back(token.id);
      sequence.sampling.record(token.id);
    }
    const bool go_on = on_token(sequence, token, first_row + i);
    if (is_scored) continue;
    if (!go_on || accepted == std::ssize(sequence.drafts) ||
        token.id != sequence.drafts[accepted]) {
      break;
    }
    ++accepted;
  }
  return accepted;
}

}  // namespace weft
