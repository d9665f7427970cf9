#include "engine/step_loop.h"

#include "base/log.h"

namespace weft {

// The runner's buffers must outlive the step that uses them.
StepLoop::~StepLoop() {
  try {
    if (next_.step) runner_.finish(*next_.step);
  } catch (const Error& error) {
    log::warn(error.what());
  }
}

Batch StepLoop::step(const OnToken& on_token) {
  // A step whose sequences have all left.
  if (next_.step && next_.members.empty()) runner_.finish(*std::exchange(next_.step, {}));
  if (!next_.step) start_next(scheduler_.plan());
  if (!next_.step) return {};
  const StartedStep step = *std::exchange(next_.step, {});
  std::swap(members_, next_.members);
  next_.members.clear();

  const bool is_ahead = may_plan_ahead();
  if (is_ahead) plan_ahead();
  const std::span<const Token> outputs = runner_.finish(step);
  cost_.observe(step.rows, runner_.device_seconds());

  advanced_.clear();
  for (const auto& [sequence, first, count] : members_) {
    const int accepted = settle(*sequence, outputs.subspan(first, count), first, on_token);
    if (!is_ahead) commit(*sequence, accepted);
    advanced_.push_back(sequence);
  }
  return advanced_;
}

// Nobody will see the sequence's outputs in a step that is running. Its rows there still become
// history: they are right, and a recurrent layer has overwritten the state before them.
void StepLoop::remove(Sequence& sequence) {
  if (std::erase_if(next_.members, [&](const Member& one) { return one.sequence == &sequence; })) {
    // The token that the back end reads in place of kNoToken.
    if (sequence.cache.capacity() > sequence.length()) sequence.tokens.push_back(0);
    commit(sequence, 0);
  }
  scheduler_.remove(sequence);
}

void StepLoop::start_next(Batch batch) {
  if (batch.empty()) return;
  int row = 0;
  for (Sequence* sequence : batch) {
    next_.members.push_back({sequence, row, sequence->outputs()});
    row += sequence->outputs();
  }
  next_.step = runner_.start(batch);
}

// Masks, penalties and drafts all follow from a token's value.
bool StepLoop::may_plan_ahead() {
  if (!runner_.plan().overlaps_steps) return false;
  choosing_.clear();
  for (const auto& [sequence, first, count] : members_) {
    if (sequence->next_output + count <= sequence->length()) continue;
    if (sequence->constraint || sequence->sampling.has_penalties() || !sequence->drafts.empty()) {
      return false;
    }
    choosing_.push_back(sequence);
  }
  return !scheduler_.expects_drafts(choosing_);
}

// The cache may take the running step as done, since the back end keeps all work in order. For as
// long as it takes to queue the next one, each token that is being chosen has a stand-in.
void StepLoop::plan_ahead() {
  for (const auto& [sequence, first, count] : members_) {
    commit(*sequence, 0);
    sequence->next_output += count;
    if (sequence->next_output > sequence->length()) {
      sequence->tokens.push_back(previous_output(first + count - 1));
    }
    if (sequence->pending() == 0) scheduler_.remove(*sequence);
  }
  start_next(scheduler_.plan_ahead());
  for (const auto& [sequence, first, count] : members_) {
    sequence->next_output -= count;
    if (sequence->tokens.back() < 0) sequence->tokens.pop_back();
  }
}

void StepLoop::commit(Sequence& sequence, int accepted) {
  const int rejected = static_cast<int>(sequence.drafts.size()) - accepted;
  runner_.cache().commit(sequence.cache, sequence.tokens, sequence.cache.capacity() - rejected);
  sequence.drafted_tokens += sequence.real_drafts();
  sequence.accepted_tokens += accepted;
  sequence.drafts.clear();
  sequence.fillers = 0;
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
    if (!go_on || accepted == sequence.real_drafts() || token.id != sequence.drafts[accepted]) {
      break;
    }
    ++accepted;
  }
  return accepted;
}

}  // namespace weft
