#include "engine/runner.h"

#include <gtest/gtest.h>

#include "support/tiny_model.h"

namespace weft {
namespace {

constexpr int kLength = 290;  // Past the end of attention's first segment.
constexpr int kScored = 50;   // The last tokens, whose logits are compared.

Sequence scored_sequence(int seed, int length, int scored) {
  Sequence sequence{.first_output = length - scored, .max_length = length};
  Random random(seed);
  for (int i = 0; i < length; ++i) sequence.tokens.push_back(random.between(0, 255));
  return sequence;
}

struct Schedule {
  int threads = 1;
  int chunk = kLength;
  bool neighbours = false;
  bool repack = true;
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
    checkpoint_.emplace(model_.write());
  }

  std::vector<float> logits(const Schedule& schedule, Sequence own) {
    const Config config{.backend = "cpu",
                        .threads = schedule.threads,
                        .dtype = GetParam().dtype,
                        .quantize = GetParam().quantize,
                        .repack = schedule.repack};
    Runner runner(*checkpoint_, config, open_backend(config));
    Sequence before = scored_sequence(2, 100, 99);
    Sequence after = scored_sequence(3, 100, 1);
    std::vector<float> result;
    while (own.pending() > 0) {
      std::vector<Chunk> chunks = {{&own, std::min(schedule.chunk, own.pending())}};
      const int outputs = chunks[0].outputs();
      if (schedule.neighbours) chunks = {{&before, 1}, chunks[0], {&after, 5}};
      runner.run(chunks);
      const std::vector<float> all = runner.read_logits();
      const auto first = all.begin() + (schedule.neighbours ? TinyModel::kVocabulary : 0);
      result.insert(result.end(), first, first + outputs * TinyModel::kVocabulary);
    }
    for (Sequence* sequence : {&before, &own, &after}) runner.release(*sequence);
    EXPECT_EQ(runner.pages().free_slots(), runner.pages().slots());
    return result;
  }

 private:
  TinyModel model_;
  std::optional<Checkpoint> checkpoint_;
};

TEST_P(RunnerLogits, AreTheSameWhateverTheThreadsChunksAndNeighbours) {
  Sequence sequence = scored_sequence(1, kLength, kScored);
  const std::vector<float> expected = logits({}, sequence);
  ASSERT_EQ(std::ssize(expected), kScored * TinyModel::kVocabulary);
  EXPECT_TRUE(logits({.threads = 2, .chunk = 1}, sequence) == expected);
  EXPECT_TRUE(logits({.threads = 5, .chunk = 7}, sequence) == expected);
  EXPECT_TRUE(logits({.threads = 3, .chunk = 37, .neighbours = true}, sequence) == expected);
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

}  // namespace
}  // namespace weft
