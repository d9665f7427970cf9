#include "engine/scheduler.h"

#include <gtest/gtest.h>

#include <list>

#include "support/random.h"

namespace weft {
namespace {

// The number of a sequence, counted from 0, and its tokens in the step.
using Plan = std::vector<std::pair<int, int>>;

// Stands in for the engine around a scheduler, and checks the limits of every step.
class Simulation {
 public:
  Simulation(int max_rows, int max_outputs, int slots)
      : limits_{.max_rows = max_rows, .max_outputs = max_outputs},
        scheduler_(limits_, slots),
        pages_(slots, 1) {}

  void add(int prompt, int reply) { add(prompt, prompt, prompt + reply); }
  void add_for_scoring(int tokens) { add(tokens, 1, tokens); }

  void remove(int number) {
    const auto found = std::ranges::find(live_, RequestId(number), &Sequence::id);
    if (found == live_.end()) return;
    scheduler_.remove(*found);
    pages_.release(found->pages);
    live_.erase(found);
  }

  Plan step() {
    const std::span<const Chunk> planned = scheduler_.plan();
    Plan plan;
    int rows = 0;
    int outputs = 0;
    for (const auto& [sequence, tokens] : planned) {
      EXPECT_GT(tokens, 0);
      EXPECT_LE(sequence->computed + tokens, std::ssize(sequence->tokens));
      plan.emplace_back(static_cast<int>(sequence->id), tokens);
      rows += tokens;
      for (int i = 0; i < tokens; ++i) outputs += ++sequence->computed >= sequence->first_output;
      pages_.grow(sequence->pages, sequence->computed);  // Aborts if the pool was overbooked.
      if (sequence->computed == std::ssize(sequence->tokens)) sequence->tokens.push_back(0);
    }
    EXPECT_LE(rows, limits_.max_rows);
    EXPECT_LE(outputs, limits_.max_outputs);
    for (const Chunk& chunk : std::vector(planned.begin(), planned.end())) {
      const Sequence& sequence = *chunk.sequence;
      if (sequence.computed == sequence.max_length - 1) remove(static_cast<int>(sequence.id));
    }
    return plan;
  }

  const std::list<Sequence>& live() const { return live_; }

 private:
  void add(int tokens, int first_output, int max_length) {
    scheduler_.add(live_.emplace_back(Sequence{.id = RequestId(added_++),
                                               .tokens = std::vector<TokenId>(tokens),
                                               .first_output = first_output,
                                               .max_length = max_length}));
  }

  DecoderLimits limits_;
  Scheduler scheduler_;
  PagePool pages_;
  std::list<Sequence> live_;
  int added_ = 0;
};

TEST(Scheduler, ALongPromptGoesInChunksAndThenDecodesATokenAStep) {
  Simulation engine(8, 4, 10);
  EXPECT_EQ(engine.step(), Plan());
  engine.add(19, 3);
  for (const int tokens : {8, 8, 3, 1, 1}) EXPECT_EQ(engine.step(), (Plan{{0, tokens}}));
  EXPECT_EQ(engine.step(), Plan());
}

TEST(Scheduler, DecodeTokensGoFirstAndPromptsFillTheRestInOrder) {
  Simulation engine(8, 4, 10);
  engine.add(17, 5);
  engine.add(5, 5);
  engine.add(1, 5);
  EXPECT_EQ(engine.step(), (Plan{{2, 1}, {0, 7}}));
  EXPECT_EQ(engine.step(), (Plan{{2, 1}, {0, 7}}));
  EXPECT_EQ(engine.step(), (Plan{{2, 1}, {0, 3}, {1, 4}}));
  EXPECT_EQ(engine.step(), (Plan{{0, 1}, {1, 1}, {2, 1}}));
}

TEST(Scheduler, NoMoreRunTogetherThanTheBatchSize) {
  Simulation engine(8, 2, 10);
  engine.add(2, 1);
  engine.add(2, 2);
  engine.add(2, 1);
  EXPECT_EQ(engine.step(), (Plan{{0, 2}, {1, 2}}));
  EXPECT_EQ(engine.step(), (Plan{{1, 1}, {2, 2}}));
}

TEST(Scheduler, ASequenceWaitsForRoomAtItsLongestAndNoShorterOneOvertakesIt) {
  Simulation engine(8, 4, 3);
  engine.add(2, 2 * kPageTokens - 1);
  engine.add(3, kPageTokens);
  engine.add(4, 1);
  EXPECT_EQ(engine.step(), (Plan{{0, 2}}));
  EXPECT_EQ(engine.step(), (Plan{{0, 1}}));
  engine.remove(0);
  EXPECT_EQ(engine.step(), (Plan{{1, 3}, {2, 4}}));
}

TEST(Scheduler, RemovingAWaitingSequenceFreesNoRoom) {
  Simulation engine(8, 4, 1);
  for (int i = 0; i < 3; ++i) engine.add(2, 9);
  engine.step();
  engine.remove(1);
  EXPECT_EQ(engine.step(), (Plan{{0, 1}}));
  engine.remove(0);
  EXPECT_EQ(engine.step(), (Plan{{2, 2}}));
}

TEST(Scheduler, ScoringIsChunkedByTheRowsThatMayHaveLogits) {
  Simulation engine(8, 3, 10);
  engine.add_for_scoring(9);
  for (const int tokens : {3, 3, 2}) EXPECT_EQ(engine.step(), (Plan{{0, tokens}}));
  EXPECT_EQ(engine.step(), Plan());
}

TEST(Scheduler, UnderRandomLoadNoSequenceStarvesAndNoRoomLeaks) {
  for (int seed = 0; seed < 60 && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    Random random(seed);
    const int rows = random.between(1, 40);
    const int slots = random.between(1, 8);
    const int context = slots * kPageTokens;
    Simulation engine(rows, random.between(1, std::min(rows, 6)), slots);
    for (int turn = 0, added = 0; turn < 300 || !engine.live().empty(); ++turn) {
      if (turn < 300 && random.between(0, 9) == 0) {
        const int prompt = random.between(1, random.between(1, context - 1));
        engine.add(prompt, random.between(1, std::min(40, context - prompt)));
        ++added;
      }
      if (random.between(0, 19) == 0) engine.remove(random.between(0, added));

      // The oldest always advances, and so does each one that is in the middle of its reply.
      std::vector<int> due;
      for (const Sequence& sequence : engine.live()) {
        if (due.empty() || sequence.computed >= sequence.first_output) {
          due.push_back(static_cast<int>(sequence.id));
        }
      }
      const Plan plan = engine.step();
      for (const int number : due) {
        ASSERT_EQ(std::ranges::count(plan, number, &Plan::value_type::first), 1) << number;
      }
    }
    engine.add(context - 1, 1);
    EXPECT_FALSE(engine.step().empty()) << "the whole cache should be free again";
  }
}

}  // namespace
}  // namespace weft
