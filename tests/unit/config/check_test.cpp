#include "config/check.h"

#include <cmath>
#include <numeric>

#include "config/graph_sizes.h"
#include "support/expect_error.h"

namespace weft {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

auto checking(const Config& config) {
  return [config] { check_config(config); };
}

TEST(CheckConfig, TakesTheDefaultsAndTheEdgesOfEachRange) {
  EXPECT_NO_THROW(check_config({}));
  EXPECT_NO_THROW(check_config({.max_batch_size = 1, .max_num_tokens = 1}));
  EXPECT_NO_THROW(check_config({.kv_cache = {.tokens_per_block = 96, .free_memory_fraction = 1}}));
  EXPECT_NO_THROW(check_config({.kv_cache = {.tokens_per_block = 1024}}));
  EXPECT_NO_THROW(check_config({.kv_cache = {.dtype = "int8", .max_attention_window = {1}}}));
  EXPECT_NO_THROW(check_config({.speculative = {.max_draft_len = 64}}));
  EXPECT_NO_THROW(check_config({.graphs = {.batch_sizes = {8, 2}, .max_batch_size = 8}}));
}

TEST(CheckConfig, NamesASettingThatIsOutOfRange) {
  const std::pair<Config, std::string> cases[] = {
      {{.threads = -1}, "threads is -1"},
      {{.dtype = "int4"}, "dtype 'int4'"},
      {{.quantize = "q3"}, "cannot quantise to 'q3'"},
      {{.max_seq_len = -5}, "max_seq_len is -5"},
      {{.max_batch_size = 0}, "max_batch_size is 0"},
      {{.max_num_tokens = 0}, "max_num_tokens is 0"},
      {{.kv_cache = {.tokens_per_block = 0}}, "tokens_per_block is 0"},
      {{.kv_cache = {.tokens_per_block = 48}}, "tokens_per_block is 48"},
      {{.kv_cache = {.tokens_per_block = 1056}}, "tokens_per_block is 1056"},
      {{.kv_cache = {.free_memory_fraction = 0}}, "free_gpu_memory_fraction is 0"},
      {{.kv_cache = {.free_memory_fraction = 90}}, "free_gpu_memory_fraction is 90"},
      {{.kv_cache = {.free_memory_fraction = NAN}}, "free_gpu_memory_fraction is nan"},
      {{.kv_cache = {.max_tokens = -1}}, "max_tokens is -1"},
      {{.kv_cache = {.dtype = "fp4"}}, "cache dtype 'fp4'"},
      {{.kv_cache = {.max_attention_window = {128, 0}}}, "max_attention_window holds 0"},
      {{.scheduler = {.inter_token_ms = -1}}, "inter_token_ms is -1"},
      {{.speculative = {.max_draft_len = 65}}, "max_draft_len is 65"},
      {{.speculative = {.max_matching_ngram_size = 0}}, "max_matching_ngram_size is 0"},
      {{.speculative = {.max_concurrency = -1}}, "max_concurrency is -1"},
      {{.graphs = {.batch_sizes = {1, 0}}}, "batch_sizes is 0"},
      {{.graphs = {.max_batch_size = -1}}, "cuda_graph_config.max_batch_size is -1"},
  };
  for (const auto& [config, message] : cases) EXPECT_THAT(checking(config), fails_with(message));
}

TEST(CheckConfig, RefusesSettingsThatContradictThoughEachIsInRange) {
  const std::pair<Config, std::string> cases[] = {
      {{.quantize = "q4_0", .repack = false}, "--no-repack"},
      {{.kv_cache = {.disk_cache_size = 1}}, "give disk_cache_path"},
      {{.kv_cache = {.disk_cache_path = "kv"}}, "give disk_cache_size"},
      {{.kv_cache = {.enable_block_reuse = false, .host_cache_size = 1}}, "host_cache_size"},
      {{.kv_cache = {.enable_block_reuse = false, .disk_cache_size = 1, .disk_cache_path = "kv"}},
       "enable_block_reuse"},
      {{.speculative = {.kind = Speculation::DraftModel}}, "needs a draft model"},
      {{.speculative = {.draft_model = "small"}}, "use decoding_type DraftTarget"},
      {{.graphs = {.batch_sizes = {8, 2}, .max_batch_size = 2}}, "largest of batch_sizes is 8"},
  };
  for (const auto& [config, message] : cases) {
    EXPECT_THAT(checking(config), fails_with(message));
    EXPECT_NO_THROW(check_ranges(config)) << message;
  }
}

std::vector<int> sizes_for(const GraphConfig& graphs, int batch = 1024, int tokens = 8192,
                           int drafts = 0) {
  return graph_batch_sizes({.max_batch_size = batch, .max_num_tokens = tokens, .graphs = graphs},
                           drafts);
}

std::vector<int> up_to_32_and(std::initializer_list<int> more) {
  std::vector<int> sizes(32);
  std::iota(sizes.begin(), sizes.end(), 1);
  sizes.insert(sizes.end(), more);
  return sizes;
}

TEST(GraphSizes, WithoutPaddingAreEverySmallSizeAndThenPowersOfTwo) {
  EXPECT_EQ(sizes_for({}), up_to_32_and({64, 128}));
  EXPECT_EQ(sizes_for({.max_batch_size = 600}), up_to_32_and({64, 128, 256, 512, 600}));
  EXPECT_THAT(sizes_for({.max_batch_size = 3}), ElementsAre(1, 2, 3));
}

TEST(GraphSizes, WithPaddingGoByEightAndThenBySixtyFour) {
  std::vector sizes{1, 2, 4, 8, 16, 24, 32, 40, 48, 56, 64, 72, 80, 88, 96, 104, 112, 120, 128};
  EXPECT_EQ(sizes_for({.enable_padding = true}), sizes);
  sizes.insert(sizes.end(), {192, 256, 300});
  EXPECT_EQ(sizes_for({.max_batch_size = 300, .enable_padding = true}), sizes);
}

TEST(GraphSizes, AListIsSortedAndHoldsEachSizeOnce) {
  EXPECT_THAT(sizes_for({.batch_sizes = {16, 1, 4, 16}}), ElementsAre(1, 4, 16));
}

TEST(GraphSizes, ThoseThatCannotRunAreDroppedAndWithPaddingTheCapTakesTheirPlace) {
  const GraphConfig exact{.batch_sizes = {1, 4, 16}};
  const GraphConfig padded{.batch_sizes = {1, 4, 16}, .enable_padding = true};
  EXPECT_THAT(sizes_for(exact, 10), ElementsAre(1, 4));
  EXPECT_THAT(sizes_for(padded, 10), ElementsAre(1, 4, 10));
  EXPECT_THAT(sizes_for(padded, 4), ElementsAre(1, 4));
  EXPECT_THAT(sizes_for(padded, 20), ElementsAre(1, 4, 16));
  EXPECT_THAT(sizes_for(padded, 20, 27, 3), ElementsAre(1, 4, 6));
}

TEST(GraphSizes, ThereAreNoneWhenGraphsAreOffOrOneDraftFillsAStep) {
  EXPECT_THAT(sizes_for({.enabled = false}), IsEmpty());
  EXPECT_THAT(sizes_for({.enable_padding = true}, 20, 3, 3), IsEmpty());
}

}  // namespace
}  // namespace weft
