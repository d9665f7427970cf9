#include "engine/scheduler.h"

#include <gtest/gtest.h>

#include <list>

#include "engine/ngram_drafter.h"
#include "support/random.h"

namespace weft {
namespace {

// The number of a sequence, counted from 0, and its rows in the step.
using Plan = std::vector<std::pair<int, int>>;

struct Scene {
  int rows = 64;
  int batch = 8;
  int slots = 100;
  SchedulerConfig scheduler = {.inter_token_ms = 0};
  SpeculativeConfig speculative = {.kind = Speculation::Off};
  int window = 0;
};

// Stands in for the engine around a scheduler, and checks the limits of every step. A step takes
// 40 ms and 2 ms a row, and every token of a reply is 0.
class Simulation : private PageMemory {
 public:
  explicit Simulation(const Scene& scene)
      : limits_{.max_rows = scene.rows,
                .max_outputs = std::min(scene.rows, scene.batch + 64),
                .max_sequences = scene.batch},
        cache_(layout(scene), scene.slots * kPageAlignment, *this),
        scheduler_({.scheduler = scene.scheduler, .speculative = scene.speculative},
                   {.limits = limits_}, cache_, cost_,
                   scene.speculative.kind == Speculation::Off ? nullptr : &drafter_) {}

  // Prompts of one theme are the same. By default each has its own.
  Sequence& add(int prompt, int reply, int priority = 0, std::optional<int> theme = {},
                Sequence* leader = nullptr) {
    Sequence& sequence = live_.emplace_back(
        Sequence{.tokens = std::vector<TokenId>(prompt, theme.value_or(1000 + added_++)),
                 .next_output = prompt,
                 .max_length = prompt + reply,
                 .priority = priority,
                 .leader = leader});
    scheduler_.add(sequence);
    return sequence;
  }

  void remove(Sequence& sequence) {
    scheduler_.remove(sequence);
    live_.remove_if([&](const Sequence& one) { return &one == &sequence; });
  }

  Plan step() {
    Plan plan;
    int rows = 0;
    int outputs = 0;
    for (Sequence* one : scheduler_.plan()) {
      plan.emplace_back(one->arrival - 1, one->rows());
      rows += one->rows();
      outputs += one->outputs();
      const int scored = std::min(one->outputs(), one->length() - one->next_output);
      one->tokens.insert(one->tokens.end(), one->outputs() - scored, 0);
      one->next_output += one->outputs();
      one->drafts.clear();
      cache_.commit(one->cache, one->tokens, one->cache.capacity());
      if (one->pending() == 0) remove(*one);
    }
    EXPECT_LE(rows, limits_.max_rows);
    EXPECT_LE(outputs, limits_.max_outputs);
    return plan;
  }

  // Returns the rows computed.
  int finish() {
    int rows = 0;
    for (int steps = 0; !live_.empty() && steps < 100'000; ++steps) {
      for (const auto& [number, own] : step()) rows += own;
    }
    EXPECT_TRUE(live_.empty());
    EXPECT_EQ(std::ranges::max(cache_.pool().pinned()), 0);
    return rows;
  }

  std::list<Sequence>& live() { return live_; }
  int64_t preemptions() const { return scheduler_.preemptions(); }

 private:
  static CacheLayout layout(const Scene& scene) {
    std::vector<LayerNeeds> layers = {{.page_bytes = kPageAlignment}};
    if (scene.window > 0) layers.resize(3, {GroupKind::Window, scene.window, kPageAlignment});
    return {layers, {.max_rewind = scene.speculative.max_draft_len}};
  }

  void copy(PageId, PageId, size_t) override {}
  void read(PageId, std::span<std::byte>) override {}
  void write(PageId, std::span<const std::byte>) override {}

  DecoderLimits limits_;
  KvCache cache_;
  StepCost cost_{0.040, 0.002};
  NGramDrafter drafter_{16};
  Scheduler scheduler_;
  std::list<Sequence> live_;
  int added_ = 0;
};

SchedulerConfig with(CapacityPolicy policy) { return {policy, {}, true, 0}; }

TEST(Scheduler, ALongPromptGoesInChunksAndThenDecodesATokenAStep) {
  Simulation simulation({});
  simulation.add(150, 3);
  for (const int rows : {64, 64, 22, 1, 1}) EXPECT_EQ(simulation.step(), (Plan{{0, rows}}));
  EXPECT_EQ(simulation.step(), Plan());
}

TEST(Scheduler, DecodeTokensGoFirstAndPromptsFillTheRestInOrder) {
  Simulation simulation({});
  for (const int prompt : {10, 100, 100}) simulation.add(prompt, 9);
  EXPECT_EQ(simulation.step(), (Plan{{0, 10}, {1, 54}}));
  EXPECT_EQ(simulation.step(), (Plan{{0, 1}, {1, 46}, {2, 17}}));
  EXPECT_EQ(simulation.step(), (Plan{{0, 1}, {1, 1}, {2, 62}}));
}

TEST(Scheduler, EqualProgressSharesTheStepAndPassesOnWhatShortPromptsLeave) {
  Simulation simulation({.scheduler = {.chunking_policy = ChunkingPolicy::EqualProgress}});
  for (const int prompt : {100, 4, 100}) simulation.add(prompt, 9);
  EXPECT_EQ(simulation.step(), (Plan{{1, 4}, {0, 30}, {2, 30}}));
}

TEST(Scheduler, EqualProgressServesTheFirstInRankWhenItCannotServeAll) {
  Simulation simulation({.batch = 20, .scheduler = {{}, ChunkingPolicy::EqualProgress, true, 1}});
  simulation.add(1, 9);
  simulation.add(100, 1);
  for (int i = 0; i < 18; ++i) simulation.add(5, 1);
  EXPECT_EQ(simulation.step().at(16), std::pair(1, 1));
  Simulation whole({.scheduler = {{}, ChunkingPolicy::EqualProgress, false}});
  for (const int prompt : {60, 10}) whole.add(prompt, 1);
  EXPECT_EQ(whole.step(), (Plan{{0, 60}}));
}

TEST(Scheduler, APromptThatWaitsForItsTwinHoldsUpNoOther) {
  Simulation simulation({.scheduler = {.chunking_policy = ChunkingPolicy::EqualProgress}});
  simulation.add(500, 1, 0, 7);
  simulation.add(500, 1, 0, 7);
  simulation.add(10, 1);
  EXPECT_EQ(simulation.step(), (Plan{{2, 10}, {0, 54}}));
}

TEST(Scheduler, WithoutChunkingAPromptWaitsForAStepThatHoldsIt) {
  Simulation simulation({.scheduler = {.enable_chunked_prefill = false}});
  for (const int prompt : {40, 40, 100}) simulation.add(prompt, 1);
  EXPECT_EQ(simulation.step(), (Plan{{0, 40}}));
  EXPECT_EQ(simulation.step(), (Plan{{1, 40}}));
  EXPECT_EQ(simulation.step(), (Plan{{2, 64}}));
}

TEST(Scheduler, WhileOthersDecodeChunksAreSizedToTheTimeBetweenTokens) {
  for (const auto& [target_ms, rows] : {std::pair(201, 79), std::pair(10, 16)}) {
    Simulation simulation({.rows = 512, .scheduler = {.inter_token_ms = target_ms}});
    simulation.add(400, 2);
    EXPECT_EQ(simulation.step(), (Plan{{0, 400}}));
    simulation.add(1000, 1);
    EXPECT_EQ(simulation.step(), (Plan{{0, 1}, {1, rows}}));
    EXPECT_EQ(simulation.step(), (Plan{{1, 512}}));
  }
}

TEST(Scheduler, NoMoreRunTogetherThanTheBatchSize) {
  Simulation simulation({.batch = 2});
  for (const int reply : {1, 2, 1}) simulation.add(5, reply);
  EXPECT_EQ(simulation.step(), (Plan{{0, 5}, {1, 5}}));
  EXPECT_EQ(simulation.step(), (Plan{{1, 1}, {2, 5}}));
}

TEST(Scheduler, MaxUtilizationReservesNothingForRepliesAndPausesTheNewestForRoom) {
  Simulation simulation({.slots = 6});
  simulation.add(10, 180);
  simulation.add(10, 180);
  EXPECT_EQ(simulation.step(), (Plan{{0, 10}, {1, 10}}));
  for (int length = 11; length <= 96; ++length) ASSERT_EQ(simulation.step().size(), 2u);
  EXPECT_EQ(simulation.step(), (Plan{{0, 1}}));
  simulation.finish();
  EXPECT_EQ(simulation.preemptions(), 1);
}

TEST(Scheduler, GuaranteedNoEvictWaitsForRoomAtTheLongestAndNoShorterOneOvertakes) {
  Simulation simulation({.slots = 7, .scheduler = with(CapacityPolicy::GuaranteedNoEvict)});
  simulation.add(10, 100);
  simulation.add(10, 100);
  simulation.add(10, 1);
  for (int step = 0; step < 100; ++step) ASSERT_EQ(simulation.step().size(), 1u);
  EXPECT_EQ(simulation.step(), (Plan{{1, 10}, {2, 10}}));
}

TEST(Scheduler, AStaticBatchTakesNoNewcomerUntilItHasEnded) {
  Simulation simulation({.scheduler = with(CapacityPolicy::StaticBatch)});
  simulation.add(5, 1);
  simulation.add(5, 2);
  simulation.step();
  simulation.add(5, 1);
  EXPECT_EQ(simulation.step(), (Plan{{1, 1}}));
  EXPECT_EQ(simulation.step(), (Plan{{2, 5}}));
}

TEST(Scheduler, AHigherPriorityPausesALowerWhichResumesFromTheCache) {
  Simulation simulation({.batch = 1});
  simulation.add(50, 9);
  simulation.step();
  simulation.add(5, 9);
  simulation.add(5, 1, 1);
  EXPECT_EQ(simulation.step(), (Plan{{2, 5}}));
  EXPECT_EQ(simulation.step(), (Plan{{0, 1}}));
}

TEST(Scheduler, UnderGuaranteedNoEvictAHigherPriorityOnlyJumpsTheQueue) {
  Simulation simulation({.batch = 1, .scheduler = with(CapacityPolicy::GuaranteedNoEvict)});
  simulation.add(5, 2);
  simulation.step();
  simulation.add(5, 1);
  simulation.add(5, 1, 1);
  EXPECT_EQ(simulation.step(), (Plan{{0, 1}}));
  EXPECT_EQ(simulation.step(), (Plan{{2, 5}}));
}

TEST(Scheduler, PromptsThatArriveTogetherComputeWhatTheyShareOnce) {
  Simulation simulation({.rows = 512});
  for (int i = 0; i < 8; ++i) simulation.add(200, 1, 0, 7);
  EXPECT_EQ(simulation.finish(), 200 + 7);
}

TEST(Scheduler, FollowersGoOnWhenTheirLeaderIsCancelled) {
  Simulation simulation({});
  Sequence& leader = simulation.add(200, 3, 0, 7);
  simulation.add(200, 3, 0, 7, &leader);
  simulation.step();
  simulation.remove(leader);
  EXPECT_EQ(simulation.finish(), 200 - 64 + 2);
}

TEST(Scheduler, ScoringIsChunkedByTheRowsThatMayHaveLogits) {
  Simulation simulation({.rows = 512, .batch = 6});
  Sequence& sequence = simulation.add(100, 0);
  sequence.next_output = 11;
  EXPECT_EQ(simulation.step(), (Plan{{0, 80}}));
  EXPECT_EQ(simulation.step(), (Plan{{0, 19}}));
}

TEST(Scheduler, DraftsShortenUnderLoadAndStopAboveMaxConcurrency) {
  const auto drafts_for_first = [](int sequences, int max_concurrency) {
    Simulation simulation({.rows = 4096,
                           .batch = 200,
                           .slots = 1000,
                           .speculative = {.max_concurrency = max_concurrency}});
    for (int i = 0; i < sequences; ++i) simulation.add(20, 99).tokens.back() = -1;
    simulation.step();
    for (Sequence& one : simulation.live()) one.tokens.assign(one.tokens.size(), 0);
    return simulation.step().at(0).second - 1;
  };
  EXPECT_GT(drafts_for_first(1, 0), drafts_for_first(20, 0));
  EXPECT_GT(drafts_for_first(20, 0), drafts_for_first(200, 0));
  EXPECT_GT(drafts_for_first(2, 2), 0);
  EXPECT_EQ(drafts_for_first(3, 2), 0);
}

TEST(Scheduler, UnderRandomLoadNoSequenceStarvesNoRoomLeaksAndGuaranteesHold) {
  int64_t preemptions = 0;
  for (int seed = 0; seed < 150; ++seed) {
    Random random(seed);
    const auto policy = static_cast<CapacityPolicy>(seed % 3);
    const int window = seed % 2 == 0 ? 0 : 40;
    Simulation simulation({.rows = random.between(1, 200),
                           .batch = random.between(1, 9),
                           .slots = (window > 0 ? 18 : 10) + random.between(0, 20),
                           .scheduler = {policy, static_cast<ChunkingPolicy>(random.between(0, 1)),
                                         random.between(0, 3) > 0, random.between(0, 1) * 100},
                           .speculative = {.kind = static_cast<Speculation>(random.between(0, 1))},
                           .window = window});
    for (int move = 0; move < 300; ++move) {
      std::list<Sequence>& live = simulation.live();
      const int choice = random.between(0, 19);
      if (choice < 2) {
        const int prompt = random.between(1, 160);
        const int theme = random.between(0, 3);
        Sequence& first = simulation.add(prompt, random.between(1, 160), choice, theme);
        if (theme == 0) simulation.add(prompt, 50, choice, theme, &first);
      } else if (choice == 2 && !live.empty()) {
        simulation.remove(*std::next(live.begin(), random.between(0, std::ssize(live) - 1)));
      } else {
        const bool idle = live.empty();
        ASSERT_EQ(simulation.step().empty(), idle);
      }
    }
    simulation.finish();
    preemptions += simulation.preemptions();
    EXPECT_TRUE(policy == CapacityPolicy::MaxUtilization || simulation.preemptions() == 0) << seed;
  }
  EXPECT_GT(preemptions, 100);
}

TEST(StepCost, LearnsBothPartsFromStepsOfMixedSizes) {
  StepCost cost;
  for (int step = 0; step < 300; ++step) {
    const int rows = step % 3 == 0 ? 200 : 1;
    cost.observe(rows, 0.050 + 0.0005 * rows);
  }
  EXPECT_NEAR(cost.rows_within(0.200), 300, 10);
  cost.observe(1, 60);
  EXPECT_LT(cost.seconds(1), 0.1) << "one interrupted step spoilt it";
}

}  // namespace
}  // namespace weft
