#pragma once

#include <functional>

#include "engine/runner.h"
#include "engine/scheduler.h"

namespace weft {

// The engine without text: plan a step, run it, verify its drafts, commit.
//
// Where the plan overlaps steps, the next one is queued before this one's tokens are known, unless
// it depends on their values. So a step may be running between calls.
class StepLoop {
 public:
  // Sees each token that a sequence has gained or scored, and says whether it should get more.
  // `row` is the token's output row in the step. A token of kNoToken ends the sequence's step.
  using OnToken = std::function<bool(Sequence& sequence, const Token& token, int row)>;

  // `drafter` may be null. A `cost` takes the place of the plan's.
  StepLoop(const Config& config, Runner& runner, Drafter* drafter,
           std::optional<StepCost> cost = {})
      : runner_(runner),
        cost_(cost.value_or(runner.plan().first_cost)),
        scheduler_(config, runner.plan(), runner.cache(), cost_, drafter) {}
  StepLoop(const StepLoop&) = delete;
  ~StepLoop();

  // Between steps. A sequence that has ended, or has nothing pending, must be removed.
  void add(Sequence& sequence) { scheduler_.add(sequence); }
  void remove(Sequence& sequence);
  const Scheduler& scheduler() const { return scheduler_; }

  // Returns the sequences that advanced.
  Batch step(const OnToken& on_token);

 private:
  struct Member {
    Sequence* sequence;
    int first_output;
    int outputs;
  };

  struct Flight {
    std::optional<StartedStep> step;
    std::vector<Member> members;
  };

  void start_next(Batch batch);
  bool may_plan_ahead();
  void plan_ahead();
  void commit(Sequence& sequence, int accepted);
  int settle(Sequence& sequence, std::span<const Token> outputs, int first_row,
             const OnToken& on_token);

  Runner& runner_;
  StepCost cost_;
  Scheduler scheduler_;
  Flight next_;                  // Queued, and not yet committed.
  std::vector<Member> members_;  // Of the step that is being finished.
  std::vector<Sequence*> choosing_;
  std::vector<Sequence*> advanced_;
};

}  // namespace weft
