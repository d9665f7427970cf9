#include "engine/load_plan.h"

#include "base/memory.h"
#include "support/expect_error.h"

namespace weft {
namespace {

constexpr size_t kMib = size_t{1} << 20;

// A model of 256 MiB, whose context of 8,192 tokens takes 256 slots of 4 MiB. Its weights are
// never touched.
class PlanLoad : public testing::Test {
 protected:
  PlanLoad() {
    spec.layers.resize(32, {.shape = {8, 8, 128}, .feed_forward = 64});
    weights.output.matrix = {
        .type = DType::BF16, .rows = 16384, .columns = 8192, .bytes = {file.data(), file.size()}};
  }

  LoadPlan plan(const Config& config, size_t free_mib) {
    return plan_load(config, spec, weights, *backend, free_mib * kMib);
  }

  std::unique_ptr<Backend> backend = open_backend({.backend = "cpu", .threads = 1});
  ModelSpec spec{.vocabulary = 100, .hidden = 64, .context = 8192};
  LazyMemory file{256 * kMib};
  WeightSources weights;
};

TEST_F(PlanLoad, WithAmpleMemoryEveryRequestOfABatchCanReachTheFullContext) {
  const LoadPlan planned = plan({.max_batch_size = 3}, 100'000);
  EXPECT_TRUE(planned.repack);
  EXPECT_EQ(planned.weight_bytes, 256 * kMib);
  EXPECT_EQ(planned.slot_bytes, 4 * kMib);
  EXPECT_EQ(planned.slots, 3 * 256);
  EXPECT_EQ(planned.context(), 8192);
}

TEST_F(PlanLoad, TheCacheTakesHalfOfWhatIsLeftOrEnoughForOneSequence) {
  EXPECT_NEAR(plan({}, 256 + 8000).slots * 4, 4000, 50);
  EXPECT_EQ(plan({}, 256 + 1200).slots, 256);
}

TEST_F(PlanLoad, AContextThatDoesNotFitIsShortenedButRopeStillFollowsTheModels) {
  const LoadPlan planned = plan({}, 256 + 512);
  EXPECT_TRUE(planned.repack);
  EXPECT_GT(planned.context(), 3000);
  EXPECT_LT(planned.context(), 4096);
  EXPECT_EQ(planned.limits.max_seq_len, 8192);
}

TEST_F(PlanLoad, WeightsThatDoNotFitRunFromTheFile) {
  const LoadPlan planned = plan({}, 250);
  EXPECT_FALSE(planned.repack);
  EXPECT_GE(planned.context(), 512);
  EXPECT_FALSE(plan({.repack = false}, 100'000).repack);
}

TEST_F(PlanLoad, NoPlanTakesMoreThanIsFree) {
  for (const size_t free_mib : {130, 330, 400, 1300, 1400, 3000}) {
    const LoadPlan planned = plan({}, free_mib);
    const size_t held = planned.repack ? 256 * kMib : 0;
    EXPECT_LE(held + planned.buffer_bytes + planned.slots * 4 * kMib, free_mib * kMib);
    EXPECT_GE(planned.context(), 512);
  }
}

TEST_F(PlanLoad, WhatWasAskedForByNameIsNeverGivenUp) {
  EXPECT_EQ(plan({.max_seq_len = 8192}, 1200).context(), 8192);
  EXPECT_THAT([&] { plan({.max_seq_len = 8192}, 1000); },
              fails_with("not enough memory", "8192 tokens", "1000 MiB is free"));
  EXPECT_THAT([&] { plan({.quantize = "q8_0"}, 250); }, fails_with("not enough memory"));
  EXPECT_THAT([&] { plan({.max_seq_len = 8193}, 100'000); }, fails_with("8193", "8192"));
}

TEST_F(PlanLoad, TooLittleMemoryForAnyUsefulContextIsAnError) {
  EXPECT_THAT([&] { plan({}, 60); }, fails_with("not enough memory", "60 MiB is free"));
  EXPECT_THAT([&] { plan({}, 0); }, fails_with("not enough memory"));
}

TEST(OpenBackend, ABadSettingIsAnErrorThatNamesIt) {
  const std::pair<Config, const char*> cases[] = {
      {{.backend = "abacus"}, "back end 'abacus'"},
      {{.threads = -1}, "threads is -1"},
      {{.dtype = "int3"}, "dtype 'int3'"},
      {{.quantize = "q6_k"}, "'q6_k'"},
      {{.quantize = "q4_0", .repack = false}, "--no-repack"},
      {{.max_seq_len = -1}, "max_seq_len is -1"},
      {{.max_batch_size = 0}, "max_batch_size is 0"},
      {{.max_num_tokens = 0}, "max_num_tokens is 0"},
  };
  for (const auto& test : cases) {
    EXPECT_THAT([&] { open_backend(test.first); }, fails_with(test.second));
  }
}

}  // namespace
}  // namespace weft
