#include "engine/load_plan.h"

#include "base/memory.h"
#include "engine/model_set.h"
#include "support/expect_error.h"
#include "support/sizes.h"

namespace weft {
namespace {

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
    std::vector<ModelSource> sources{{spec, weights, !config.quantize.empty()}};
    if (config.speculative.kind == Speculation::DraftModel) sources.push_back({spec, weights});
    return plan_load(config, sources, *backend, free_mib * kMib);
  }

  std::unique_ptr<Backend> backend = open_backend({.backend = "cpu", .threads = 1});
  ModelSpec spec{.vocabulary = 100, .hidden = 64, .context = 8192};
  LazyMemory file{256 * kMib};
  WeightSources weights;
};

TEST_F(PlanLoad, WithAmpleMemoryTheWeightsAreRepackedAndTheContextIsTheModels) {
  const LoadPlan planned = plan({}, 100'000);
  EXPECT_TRUE(planned.target.repack);
  EXPECT_EQ(planned.target.weight_bytes, 256 * kMib);
  EXPECT_EQ(planned.target.layout.groups().at(0).slot_bytes(), 4 * kMib);
  EXPECT_EQ(planned.context, 8192);
}

TEST_F(PlanLoad, TheCacheTakesHalfOfWhatIsLeftOrEnoughForOneSequence) {
  EXPECT_NEAR(plan({}, 256 + 8000).target.cache_bytes / double{kMib}, 4000, 50);
  EXPECT_EQ(plan({}, 256 + 1200).target.cache_bytes, 1024 * kMib);
}

TEST_F(PlanLoad, AContextThatDoesNotFitIsShortenedButRopeStillFollowsTheModels) {
  const LoadPlan planned = plan({}, 256 + 512);
  EXPECT_TRUE(planned.target.repack);
  EXPECT_GT(planned.context, 3000);
  EXPECT_LT(planned.context, 4096);
  EXPECT_EQ(planned.target.limits.max_seq_len, 8192);
}

TEST_F(PlanLoad, WeightsThatDoNotFitRunFromTheFile) {
  const LoadPlan planned = plan({}, 250);
  EXPECT_FALSE(planned.target.repack);
  EXPECT_GE(planned.context, 512);
  EXPECT_FALSE(plan({.repack = false}, 100'000).target.repack);
}

TEST_F(PlanLoad, NoPlanTakesMoreThanIsFree) {
  for (const size_t free_mib : {130, 330, 400, 1300, 1400, 3000}) {
    const LoadPlan planned = plan({}, free_mib);
    const size_t held = planned.target.repack ? 256 * kMib : 0;
    EXPECT_LE(held + planned.target.buffer_bytes + planned.target.cache_bytes, free_mib * kMib);
    EXPECT_GE(planned.context, 512);
  }
}

TEST_F(PlanLoad, WhatWasAskedForByNameIsNeverGivenUp) {
  EXPECT_EQ(plan({.max_seq_len = 8192}, 1200).context, 8192);
  EXPECT_THAT([&] { plan({.max_seq_len = 8192}, 1000); },
              fails_with("not enough memory", "8192 tokens", "1000 MiB is free"));
  EXPECT_THAT([&] { plan({.quantize = "q8_0"}, 250); }, fails_with("not enough memory"));
  EXPECT_THAT([&] { plan({.max_seq_len = 8193}, 100'000); }, fails_with("8193", "8192"));
}

TEST_F(PlanLoad, TooLittleMemoryForAnyUsefulContextIsAnError) {
  EXPECT_THAT([&] { plan({}, 60); }, fails_with("not enough memory", "60 MiB is free"));
  EXPECT_THAT([&] { plan({}, 0); }, fails_with("not enough memory"));
}

TEST_F(PlanLoad, AFractionOrATokenCountLimitsTheCacheAndTheSmallerWins) {
  const auto cache_mib = [&](const KvCacheConfig& cache) {
    return plan({.kv_cache = cache}, 256 + 8000).target.cache_bytes / kMib;
  };
  EXPECT_NEAR(cache_mib({.free_memory_fraction = 0.9}), 7200, 100);
  EXPECT_EQ(cache_mib({.max_tokens = 4096}), 512);
  EXPECT_EQ(cache_mib({.free_memory_fraction = 0.9, .max_tokens = 4096}), 512);
  EXPECT_EQ(plan({.kv_cache = {.max_tokens = 4096}}, 8000).context, 4096);
  EXPECT_THAT([&] { plan({.max_seq_len = 5000, .kv_cache = {.max_tokens = 4096}}, 8000); },
              fails_with("512 MiB", "5000 tokens", "max_tokens"));
}

TEST_F(PlanLoad, ForcedWindowsRepeatOverTheLayersAndNeverWidenOne) {
  spec.layers[0].window = 64;
  const Config config{.kv_cache = {.max_attention_window = {128, 128, 128, 8192}}};
  const ModelPlan planned = plan(config, 8000).target;
  std::vector<std::pair<int, size_t>> groups;
  for (const LayerGroup& group : planned.layout.groups()) {
    groups.emplace_back(group.window, group.layers.size());
  }
  EXPECT_EQ(groups, (decltype(groups){{64, 1}, {128, 23}, {0, 8}}));
  EXPECT_EQ(planned.spec.layers[4].window, 128);
  EXPECT_EQ(planned.spec.layers[7].window, 0);
}

TEST_F(PlanLoad, WindowsLetAContextFitWhereFullAttentionDoesNot) {
  const KvCacheConfig windowed{.max_tokens = 512, .max_attention_window = {128}};
  EXPECT_EQ(plan({.kv_cache = windowed}, 8000).context, 8192);
}

TEST_F(PlanLoad, ALenderKeepsWhatItsWidestReaderNeedsAndHasNoScratch) {
  spec.layers.resize(4);
  spec.layers[2].kv_source = 0;
  spec.layers[3].kv_source = 1;
  const Config config{.kv_cache = {.max_attention_window = {64, 64, 100, 8192}}};
  const std::vector<LayerGroup> groups = plan(config, 8000).target.layout.groups();
  ASSERT_EQ(groups.size(), 2u);
  EXPECT_EQ(groups[0].window, 100);
  EXPECT_TRUE(groups[0].lent);
  EXPECT_EQ(groups[1].kind, GroupKind::Full);
}

TEST_F(PlanLoad, ADraftModelGetsItsWeightsAndItsShareOfTheCache) {
  const LoadPlan planned = plan({.speculative = {.kind = Speculation::DraftModel}}, 512 + 8000);
  EXPECT_NEAR(planned.target.cache_bytes / double{kMib}, 2000, 50);
  EXPECT_EQ(planned.draft.value().cache_bytes, planned.target.cache_bytes);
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
