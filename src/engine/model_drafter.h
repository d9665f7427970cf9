#pragma once

#include <unordered_map>

#include "engine/drafter.h"
#include "engine/runner.h"
#include "engine/step_cost.h"

namespace weft {

// Drafts with a smaller model. It has a cache of its own, which catches up with a sequence only
// when drafts are wanted, and it draws with the sequence's own random stream, so that it tends to
// agree with the target under sampling too.
class ModelDrafter final : public Drafter {
 public:
  ModelDrafter(Runner& runner, int target_vocabulary, StepCost cost = {})
      : runner_(runner), target_vocabulary_(target_vocabulary), first_cost_(cost), cost_(cost) {}

  void propose(std::span<Sequence* const> sequences, DraftBudget budget) override;
  bool expects_drafts(std::span<Sequence* const> /*sequences*/, DraftBudget /*budget*/) override {
    return true;
  }
  void forget(const Sequence& sequence) override;

 private:
  // The draft model's side of a sequence.
  struct Shadow {
    Sequence own;  // Its max_length is where drafting stops.
    double acceptance = 0;
    bool usable = true;  // Not if the sequence names a token that this model lacks.
  };

  Shadow& follow(const Sequence& sequence);
  bool grow_to_end(Shadow& shadow, int& rows);
  void run_round();
  void count_idle_step();

  Runner& runner_;
  int target_vocabulary_;
  StepCost first_cost_;
  StepCost cost_;
  uint64_t idle_steps_ = 0;
  uint64_t patience_ = 16;
  std::unordered_map<const Sequence*, Shadow> shadows_;
  std::vector<Sequence*> batch_;
  std::vector<double> chances_;
};

}  // namespace weft
