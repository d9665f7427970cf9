#include "base/memory.h"
#include "engine/model_set.h"
#include "support/expect_error.h"
#include "support/pretend_gpu.h"
#include "support/sizes.h"

namespace weft {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

// An embedding and an output matrix of 256 MiB each, and eight layers of 128 MiB, with 256 MiB of
// experts in each if it has any. 4,096 tokens take 128 MiB. Its weights are never touched.
class GpuPlan : public testing::Test {
 protected:
  GpuPlan() {
    spec.layers.resize(8, {.shape = {8, 8, 128}, .feed_forward = 64});
    weights.embedding = weights.output.matrix = matrix(256);
    weights.layers.resize(8, {.linears = {{Part::Down, {matrix(128)}}}});
  }

  MatrixSource matrix(int mebibytes) {
    return {.type = DType::BF16,
            .rows = 64 * mebibytes,
            .columns = 8192,
            .bytes = {file.data(), mebibytes * kMib}};
  }

  void add_experts() {
    for (LayerSpec& layer : spec.layers) layer.experts = {.count = 4, .chosen = 1, .width = 16};
    for (LayerSources& layer : weights.layers) {
      layer.stacks[Part::ExpertDown].matrices.assign(4, matrix(64));
    }
  }

  // `free_mib` is beyond the 256 MiB that any GPU keeps back and the 8 or so of small buffers.
  LoadPlan plan(Config config, size_t free_mib) {
    config.threads = 1;
    config.max_num_tokens = config.max_num_tokens.value_or(16);
    const ModelSource source{spec, weights};
    testing::internal::CaptureStderr();
    const std::shared_ptr<void> collect(
        nullptr, [&](void*) { log = testing::internal::GetCapturedStderr(); });
    return plan_load(config, {&source, 1}, gpu, (free_mib + 256 + 16) * kMib);
  }

  PretendGpu gpu;
  ModelSpec spec{.vocabulary = 100, .hidden = 64, .context = 8192};
  LazyMemory file{256 * kMib};
  WeightSources weights;
  std::string log;
};

TEST_F(GpuPlan, AModelThatFitsIsThereWholeWithItsEmbeddingAndIsNeverMapped) {
  const ModelPlan whole = plan({}, 10'000).target;
  EXPECT_EQ(log, "");
  EXPECT_FALSE(whole.placement.is_split);
  EXPECT_EQ(whole.weight_bytes, 1536 * kMib);
  EXPECT_TRUE(whole.overlaps_steps);
  EXPECT_FALSE(plan({.scheduler = {.disable_overlap = true}}, 10'000).target.overlaps_steps);
  EXPECT_TRUE(plan({.repack = false}, 10'000).target.repack);
  EXPECT_THAT(log, HasSubstr("--no-repack has no effect"));
}

TEST_F(GpuPlan, TheCacheTakesNineTenthsButNoMoreThanTheBatchCanUse) {
  EXPECT_NEAR(plan({}, 1536 + 10'000).target.cache_bytes / double{kMib}, 9000, 20);
  EXPECT_NEAR(plan({.max_batch_size = 8}, 70'000).target.cache_bytes / double{kMib}, 4096, 20);
  EXPECT_EQ(plan({.max_batch_size = 1}, 70'000).target.cache_bytes, 2048 * kMib);
  const Config half{.max_batch_size = 1, .kv_cache = {.free_memory_fraction = 0.5}};
  EXPECT_NEAR(plan(half, 1536 + 10'000).target.cache_bytes / double{kMib}, 5000, 20);
}

TEST_F(GpuPlan, TheEmbeddingLeavesFirstAndThenAsFewLayersAsWillDo) {
  EXPECT_FALSE(plan({}, 1536 + 130).target.placement.is_split);
  const ModelPlan tight = plan({}, 1536).target;
  EXPECT_TRUE(tight.placement.is_split);
  EXPECT_EQ(tight.placement.cpu_layers, 0);

  const LoadPlan split = plan({}, 256 + 5 * 128 + 140);
  EXPECT_THAT(log, HasSubstr("the CPU keeps the embedding, 3 of 8 layers"));
  EXPECT_EQ(split.target.weight_bytes, (256 + 5 * 128) * kMib);
  EXPECT_EQ(split.target.cpu_side_bytes, 3 * 128 * kMib);
  EXPECT_GE(split.context, 4096);
  EXPECT_TRUE(split.target.graphs.shapes.empty());
  EXPECT_FALSE(split.target.overlaps_steps);
  EXPECT_EQ(plan({}, 200).target.weight_bytes, 0);
}

TEST_F(GpuPlan, ExpertsLeaveBeforeAnyOtherWeightsOfALayer) {
  add_experts();
  const Placement some = plan({}, 1280 + 2 * 256 + 140).target.placement;
  EXPECT_EQ(std::pair(some.cpu_layers, some.cpu_expert_layers), std::pair(0, 6));
  const Placement all = plan({}, 1280).target.placement;
  EXPECT_EQ(std::pair(all.cpu_layers, all.cpu_expert_layers), std::pair(1, 8));
}

TEST_F(GpuPlan, LayersAskedForByNumberAreGivenOrRefused) {
  EXPECT_EQ(plan({.gpu_layers = 3}, 10'000).target.weight_bytes, (256 + 3 * 128) * kMib);
  EXPECT_EQ(log, "");
  EXPECT_FALSE(plan({.gpu_layers = 99}, 10'000).target.placement.is_split);
  EXPECT_FALSE(plan({.gpu_expert_layers = 0}, 10'000).target.placement.is_split);
  EXPECT_THAT([&] { plan({.gpu_layers = 8}, 1000); },
              fails_with("not enough memory on the GPU", "1.2 GiB is free", "--gpu-layers"));
  add_experts();
  EXPECT_EQ(plan({.gpu_expert_layers = 0}, 10'000).target.weight_bytes, 1280 * kMib);
  EXPECT_EQ(plan({.gpu_expert_layers = 1}, 10'000).target.weight_bytes, 1536 * kMib);
  EXPECT_THAT([&] { plan({.gpu_expert_layers = 8}, 2000); }, fails_with("--gpu-expert-layers"));
}

TEST_F(GpuPlan, AContextThatTheGpuCannotCacheIsAnError) {
  EXPECT_THAT([&] { plan({.max_seq_len = 8192}, 200); },
              fails_with("on the GPU", "8192 tokens", "--backend cpu"));
}

TEST_F(GpuPlan, StepsAreLargerOnAGpuUnlessTheyWereSet) {
  const auto sizes = [](const Config& config, const Backend& backend, size_t gibibytes) {
    const Config complete = with_device_defaults(config, backend, gibibytes << 30);
    return std::vector{complete.max_batch_size, complete.max_num_tokens};
  };
  EXPECT_THAT(sizes({}, *open_backend({.backend = "cpu", .threads = 1}), 80), ElementsAre(64, 512));
  EXPECT_THAT(sizes({}, gpu, 8), ElementsAre(64, 2048));
  EXPECT_THAT(sizes({}, gpu, 80), ElementsAre(256, 8192));
  EXPECT_THAT(sizes({.max_batch_size = 64, .max_num_tokens = 512}, gpu, 80), ElementsAre(64, 512));
}

std::map<int, int> largest_batch_by_drafts(const GraphPlan& graphs) {
  std::map<int, int> largest;
  for (const GraphShape& shape : graphs.shapes) largest[shape.drafts] = shape.sequences;
  return largest;
}

TEST_F(GpuPlan, GraphsCoverAFewDraftLengthsAndOnlyStepsThatFit) {
  Config config{.max_batch_size = 256, .max_num_tokens = 512};
  const GraphPlan usual = plan(config, 10'000).target.graphs;
  EXPECT_EQ(largest_batch_by_drafts(usual),
            (std::map<int, int>{{0, 128}, {1, 32}, {3, 16}, {7, 8}, {15, 4}}));
  EXPECT_EQ(usual.shapes.size(), 34 + 32 + 16 + 8 + 4);
  EXPECT_EQ(usual.covering({2, 5}), (GraphShape{3, 5}));
  EXPECT_EQ(usual.covering({0, 33}), std::nullopt);
  EXPECT_EQ(usual.covering({8, 5}), std::nullopt);

  config.graphs.enable_padding = true;
  config.speculative.max_draft_len = 5;
  const GraphPlan padded = plan(config, 10'000).target.graphs;
  EXPECT_EQ(padded.covering({0, 33}), (GraphShape{0, 40}));
  EXPECT_EQ(padded.covering({4, 3}), (GraphShape{5, 4}));
  config.graphs.enabled = false;
  EXPECT_TRUE(plan(config, 10'000).target.graphs.shapes.empty());
}

TEST(OpenBackend, LayersOnAGpuNeedOne) {
  EXPECT_THAT([] { open_backend({.backend = "cpu", .gpu_layers = 1}); }, fails_with("gpu_layers"));
  EXPECT_EQ(backend_options({.gpu_layers = 0}).name, "cpu");
}

}  // namespace
}  // namespace weft
