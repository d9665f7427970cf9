#pragma once

#include <functional>

#include "engine/runner.h"
#include "engine/scheduler.h"

namespace weft {

// The engine without text: plan a step, run it, verify its drafts, commit.
class StepLoop {
 public:
  // Sees each token that a sequence has gained or scored, and says whether it should get more.
  // `row` is the token's output row in the step. A token of kNoToken ends the sequence's step.
  using OnToken = std::function<bool(Sequence& sequence, const Token& token, int row)>;

  // `drafter` may be null.
  StepLoop(const Config& config, Runner& runner, Drafter* drafter, StepCost cost = {})
      : runner_(runner),
        cost_(cost),
        scheduler_(config, runner.plan().limits, runner.cache(), cost_, drafter) {}

  // Sequences are added and removed between steps. One with nothing pending must be removed.
  Scheduler& scheduler() { return scheduler_; }

  // Returns the sequences that advanced.
  Batch step(const OnToken& on_token);

 private:
  int settle(Sequence& sequence, std::span<const Token> outputs, int first_row,
             const OnToken& on_token);

  Runner& runner_;
  StepCost cost_;
  Scheduler scheduler_;
};

}  // namespace weft
