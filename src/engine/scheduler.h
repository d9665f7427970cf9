#pragma once

#include <set>
#include <vector>

#include "cache/kv_cache.h"
#include "engine/drafter.h"
#include "engine/load_plan.h"

namespace weft {

// Continuous batching. Sequences rank by priority and then by arrival. A step takes decode tokens
// first, then chunks of prompts, then drafts. When memory runs out the lowest in rank is paused: it
// lets go of its pages and later starts again from whatever the cache has kept of them.
class Scheduler {
 public:
  // `drafter` may be null.
  Scheduler(const Config& config, const ModelPlan& model, KvCache& cache, const StepCost& cost,
            Drafter* drafter);

  // The caller keeps the sequence alive until it removes it. The cache must be able to hold it
  // alone. A leader is added before its followers.
  void add(Sequence& sequence);
  void remove(Sequence& sequence);

  // Grows the sequences of the next step, and returns them. Empty only if there are none.
  std::span<Sequence* const> plan() { return plan_step(true); }
  // The same, when last tokens may be previous_output(...), from which nothing can be drafted.
  std::span<Sequence* const> plan_ahead() { return plan_step(false); }
  // Whether the next step should wait for the tokens that these are choosing, to draft from them.
  bool expects_drafts(std::span<Sequence* const> choosing);

  int running() const { return static_cast<int>(running_.size()); }
  int64_t preemptions() const { return preemptions_; }

 private:
  struct ByRank {
    bool operator()(const Sequence* left, const Sequence* right) const {
      return left->priority != right->priority ? left->priority > right->priority
                                               : left->arrival < right->arrival;
    }
  };

  int promised_length(const Sequence& sequence) const;
  bool has_free_seat() const { return std::ssize(running_) < max_running_; }
  bool step_is_spoken_for(const Sequence& sequence) const;
  bool prefix_is_on_its_way(const Sequence& sequence) const;
  bool try_start(Sequence& sequence);
  void start(Sequence& sequence);
  void stop(Sequence& sequence);
  void fork_followers(Sequence& leader);
  void admit();
  void preempt_last();

  bool take(Sequence& sequence, int tokens);
  void plan_decodes();
  int prefill_budget() const;
  void plan_prefills();
  bool may_draft() const;
  DraftBudget draft_budget(int decodes, int rows) const;
  void plan_drafts(int decodes);
  void fill_up_drafts();
  void grow_for_drafts(Sequence& sequence);
  std::span<Sequence* const> plan_step(bool with_drafts);

  SchedulerConfig config_;
  SpeculativeConfig speculative_;
  DecoderLimits limits_;
  GraphPlan graphs_;
  bool overlaps_steps_;
  int max_running_;
  KvCache& cache_;
  const StepCost& cost_;
  Drafter* drafter_;

  std::set<Sequence*, ByRank> waiting_;  // Without followers.
  std::vector<Sequence*> running_;       // By rank.
  uint64_t arrivals_ = 0;
  int64_t preemptions_ = 0;

  std::vector<Sequence*> batch_;
  std::vector<Sequence*> candidates_;  // Of the stage that is being planned.
  int free_rows_ = 0;
  int free_outputs_ = 0;
};

}  // namespace weft
