#include "engine/runner.h"

#include <gmock/gmock.h>

#include "base/error.h"
#include "support/gpu_schedules.h"
#include "support/tiny_model.h"

namespace weft {
namespace {

constexpr int kLength = 290;  // Past the end of attention's first segment.
constexpr int kScored = 50;   // The last tokens, whose logits are compared.

Sequence scored_sequence(int seed, int length, int scored) {
  Sequence sequence{.next_output = length - scored, .max_length = length};
  Random random(seed);
  for (int i = 0; i < length; ++i) sequence.tokens.push_back(random.between(0, 255));
  return sequence;
}

void grow(Runner& runner, Sequence& sequence, int tokens) {
  KvCache& cache = runner.cache();
  if (!sequence.cache.is_open()) WEFT_ASSERT(cache.open(sequence.cache, {}, 1));
  WEFT_ASSERT(cache.grow(sequence.cache, sequence.cache.history() + tokens));
}

std::vector<float> run_and_commit(Runner& runner, const std::vector<Sequence*>& batch) {
  runner.run(batch);
  for (Sequence* one : batch) runner.cache().commit(one->cache, one->tokens, one->cache.capacity());
  return runner.read_logits();
}

struct Schedule {
  int threads = 1;
  int chunk = kLength;
  bool neighbours = false;
  bool repack = true;
  int block = kPageTokens;
};

struct Weights {
  const char* name;
  const char* dtype;
  const char* quantize;
  int hidden;
};

void PrintTo(const Weights& weights, std::ostream* out) { *out << weights.name; }

class RunnerLogits : public testing::TestWithParam<Weights> {
 protected:
  RunnerLogits() : model_(GetParam().hidden) {
    model_.config["model_type"] = R"("qwen2")";
    model_.config["use_sliding_window"] = "true";
    model_.config["sliding_window"] = "45";
    model_.config["max_window_layers"] = "1";
  }

  std::vector<float> logits(const Schedule& schedule, Sequence own) {
    const Config config{.model = model_.write(),
                        .backend = "cpu",
                        .threads = schedule.threads,
                        .dtype = GetParam().dtype,
                        .quantize = GetParam().quantize,
                        .repack = schedule.repack,
                        .kv_cache = {.tokens_per_block = schedule.block}};
    const ModelSet models(config);
    Runner runner(models.backend(), models.target(), models.plan(config).target);
    Sequence before = scored_sequence(2, 100, 99);
    Sequence after = scored_sequence(3, 100, 1);
    std::vector<float> result;
    while (own.pending() > 0) {
      std::vector<Sequence*> batch = {&own};
      grow(runner, own, std::min(schedule.chunk, own.pending()));
      if (schedule.neighbours) {
        grow(runner, before, 1);
        grow(runner, after, 5);
        batch = {&before, &own, &after};
      }
      const int outputs = own.outputs();
      const std::vector<float> all = run_and_commit(runner, batch);
      const auto first = all.begin() + (schedule.neighbours ? TinyModel::kVocabulary : 0);
      result.insert(result.end(), first, first + outputs * TinyModel::kVocabulary);
    }
    return result;
  }

 private:
  TinyModel model_;
};

TEST_P(RunnerLogits, AreTheSameWhateverTheThreadsChunksAndNeighbours) {
  Sequence sequence = scored_sequence(1, kLength, kScored);
  const std::vector<float> expected = logits({}, sequence);
  ASSERT_EQ(std::ssize(expected), kScored * TinyModel::kVocabulary);
  EXPECT_TRUE(logits({.threads = 2, .chunk = 1}, sequence) == expected);
  EXPECT_TRUE(logits({.threads = 5, .chunk = 7}, sequence) == expected);
  EXPECT_TRUE(logits({.threads = 3, .chunk = 37, .neighbours = true}, sequence) == expected);
  EXPECT_TRUE(logits({.chunk = 50, .block = 96}, sequence) == expected);
  if (std::string_view(GetParam().quantize).empty()) {
    EXPECT_TRUE(logits({.chunk = 100, .repack = false}, sequence) == expected);
  }

  sequence.tokens[0] ^= 1;
  EXPECT_FALSE(logits({}, sequence) == expected) << "the comparison is blind to the context";
}

INSTANTIATE_TEST_SUITE_P(, RunnerLogits,
                         testing::Values(Weights{"floats", "auto", "", 40},
                                         Weights{"float32", "float32", "", 40},
                                         Weights{"q8_0", "auto", "q8_0", 64},
                                         Weights{"q4_0", "auto", "q4_0", 64},
                                         Weights{"q4_k", "auto", "q4_k", 256}),
                         [](const auto& test) { return test.param.name; });

TEST(Schedules, NoMixOfReuseScratchDraftsPreemptionAndChunksChangesALogit) {
  TinyModel model(32);
  const Config config{.model = model.write(), .backend = "cpu", .threads = 1};
  EXPECT_THAT(schedules::compare_all(config, {191}), testing::IsEmpty());
}

TEST(Schedules, NorDoGraphsPaddingOverlapOrASplitBetweenTwoBackEnds) {
  TinyModel model(32);
  const Config config{.model = model.write(), .threads = 1};
  EXPECT_THAT(schedules::compare_on_pretend_gpu(config, 191), testing::IsEmpty());
}

TEST(ModelDrafter, MeasuresItsCostAgainAfterItRuledDraftsOut) {
  TinyModel model(32);
  const Config config{.model = model.write(), .backend = "cpu", .threads = 1};
  const ModelSet models(config);
  Runner target(models.backend(), models.target(), models.plan(config).target);
  Runner draft(models.backend(), models.target(), models.plan(config).target);
  ModelDrafter drafter(draft, TinyModel::kVocabulary);
  // Any real round is far slower than this target, so only a round with no known cost drafts.
  StepLoop loop(config, target, &drafter, StepCost(1e-12, 1e-14));
  Sequence sequence{.tokens = {1}, .next_output = 1, .max_length = 200};
  loop.add(sequence);
  std::vector<int> drafting_steps;
  for (int step = 0; step < 60; ++step) {
    const int before = sequence.drafted_tokens;
    loop.step([](const Sequence&, const Token&, int) { return true; });
    if (sequence.drafted_tokens > before) drafting_steps.push_back(step);
  }
  EXPECT_THAT(drafting_steps, testing::ElementsAre(0, 17, 50));
}

// Dummy rows are token 0, which here gives NaN. The cache has room for three real blocks.
class Padding : public testing::Test {
 protected:
  Padding() { model_.tensors.at("model.embed_tokens.weight").values[0] = NAN; }

  std::vector<float> decode_three(const std::vector<int>& sizes, int expected_rows) {
    const Config config = without_shortcuts(
        {.model = model_.write(), .threads = 1, .max_batch_size = 8, .max_num_tokens = 8});
    const ModelSet models(config);
    ModelPlan plan = models.plan(config).target;
    plan.graphs.pads_batches = true;
    for (const int size : sizes) plan.graphs.shapes.push_back({.sequences = size});
    plan.cache_bytes = plan.cache_bytes_for(3 * kPageTokens);
    Runner runner(models.backend(), models.target(), plan);
    std::vector<Sequence> sequences(3);
    std::vector<float> logits;
    for (int position = 0; position < kPageTokens; ++position) {
      std::vector<Sequence*> batch;
      for (Sequence& sequence : sequences) {
        sequence.tokens.push_back(1 + position + static_cast<int>(batch.size()));
        grow(runner, sequence, 1);
        batch.push_back(&sequence);
      }
      std::ranges::copy(run_and_commit(runner, batch), std::back_inserter(logits));
      EXPECT_EQ(runner.rows(), expected_rows);
    }
    EXPECT_FALSE(runner.cache().grow(sequences[0].cache, kPageTokens + 1)) << "it was not full";
    return logits;
  }

 private:
  TinyModel model_;
};

TEST_F(Padding, DummyRowsWriteTheirNanToNoRealBlock) {
  EXPECT_TRUE(decode_three({1, 2, 4}, 4) == decode_three({}, 3));
}

TEST_F(Padding, AFullCacheStillHasTheDummysPage) { decode_three({4}, 4); }

TEST_F(Padding, RowsUpToTheStepsLimitFitItsBuffersAndShowNoOutputs) {
  EXPECT_TRUE(decode_three({8}, 8) == decode_three({}, 3));
  decode_three({1, 2}, 3);
}

}  // namespace
}  // namespace weft
