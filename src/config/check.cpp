#include "config/check.h"

#include <algorithm>
#include <cctype>

#include "base/error.h"

namespace weft {
namespace {

constexpr int kLongestSequence = 1 << 24;  // No model's context is longer.
constexpr int kLargestStep = 1 << 16;
constexpr int kMostLayers = 1 << 16;
constexpr int kBlockUnit = 32;

void check_cache_ranges(const KvCacheConfig& cache) {
  const int block = cache.tokens_per_block;
  if (block < kBlockUnit || block > 1024 || block % kBlockUnit != 0) {
    fail("tokens_per_block is {}, but must be a multiple of 32, up to 1024", block);
  }
  const double fraction = cache.free_memory_fraction.value_or(1);
  if (!(fraction > 0 && fraction <= 1)) {
    fail("free_gpu_memory_fraction is {}, but must be above 0 and at most 1", fraction);
  }
  if (cache.max_tokens < 0) {
    fail("kv_cache_config.max_tokens is {}, but must be positive, or 0 for no limit",
         cache.max_tokens);
  }
  if (cache.dtype != "auto" && cache.dtype != "int8") {
    fail("unknown KV cache dtype '{}'; use auto or int8", cache.dtype);
  }
  for (const int window : cache.max_attention_window) {
    if (window < 1) fail("max_attention_window holds {}, but a window must be at least 1", window);
  }
}

void check_tiers(const KvCacheConfig& cache) {
  if (cache.disk_cache_size > 0 && cache.disk_cache_path.empty()) {
    fail("disk_cache_size is set, but no folder is; give disk_cache_path or --disk-cache");
  }
  if (cache.disk_cache_size == 0 && !cache.disk_cache_path.empty()) {
    fail("disk_cache_path is '{}', but its size is 0; give disk_cache_size or --disk-cache-size",
         cache.disk_cache_path);
  }
  if (!cache.enable_block_reuse && (cache.disk_cache_size > 0 || cache.host_cache_size > 0)) {
    fail(
        "{} keeps blocks for reuse, so it cannot go with enable_block_reuse: false or "
        "--no-prefix-reuse",
        cache.disk_cache_size > 0 ? "the disk cache" : "host_cache_size");
  }
}

void check_draft_model(const SpeculativeConfig& speculative) {
  if (speculative.kind == Speculation::DraftModel && speculative.draft_model.empty()) {
    fail("decoding_type DraftTarget needs a draft model; give speculative_model or --draft-model");
  }
  if (speculative.kind == Speculation::NGram && !speculative.draft_model.empty()) {
    fail("speculative_model is '{}', but n-gram drafts use no model; use decoding_type DraftTarget",
         speculative.draft_model);
  }
}

void check_graph_maximum(const GraphConfig& graphs) {
  if (graphs.batch_sizes.empty() || graphs.max_batch_size == 0) return;
  const int largest = std::ranges::max(graphs.batch_sizes);
  if (graphs.max_batch_size != largest) {
    fail(
        "cuda_graph_config.max_batch_size is {}, but the largest of batch_sizes is {}; give only "
        "one of the two",
        graphs.max_batch_size, largest);
  }
}

}  // namespace

void check_ranges(const Config& config) {
  in_range("threads", config.threads, 0, 1024);
  in_range("max_seq_len", config.max_seq_len, 0, kLongestSequence);
  in_range("max_batch_size", config.max_batch_size.value_or(1), 1, kLargestStep);
  in_range("max_num_tokens", config.max_num_tokens.value_or(1), 1, kLargestStep);
  in_range("device", config.device.value_or(0), 0, 1023);
  in_range("gpu_layers", config.gpu_layers.value_or(0), 0, kMostLayers);
  in_range("gpu_expert_layers", config.gpu_expert_layers.value_or(0), 0, kMostLayers);
  if (config.dtype != "auto" && config.dtype != "float32") {
    fail("unknown dtype '{}'; use auto or float32", config.dtype);
  }
  quantize_type(config);
  check_cache_ranges(config.kv_cache);
  in_range("inter_token_ms", config.scheduler.inter_token_ms, 0, 3'600'000);
  in_range("max_draft_len", config.speculative.max_draft_len, 1, 64);
  in_range("max_matching_ngram_size", config.speculative.max_matching_ngram_size, 1, 1024);
  in_range("max_concurrency", config.speculative.max_concurrency, 0, kLargestStep);
  in_range("cuda_graph_config.max_batch_size", config.graphs.max_batch_size, 0, kLargestStep);
  for (const int size : config.graphs.batch_sizes) {
    in_range("one of cuda_graph_config.batch_sizes", size, 1, kLargestStep);
  }
}

void check_config(const Config& config) {
  check_ranges(config);
  if (quantize_type(config) && !config.repack) {
    fail("--quantize makes new weights in memory, so it cannot go with --no-repack");
  }
  check_tiers(config.kv_cache);
  check_draft_model(config.speculative);
  check_graph_maximum(config.graphs);
}

std::optional<DType> quantize_type(const Config& config) {
  if (config.quantize.empty()) return std::nullopt;
  const auto same_letter = [](unsigned char a, unsigned char b) { return std::toupper(a) == b; };
  for (const DType type : {DType::Q8_0, DType::Q4_0, DType::Q4_K}) {
    if (std::ranges::equal(config.quantize, info(type).name, same_letter)) return type;
  }
  fail("cannot quantise to '{}'; use q8_0, q4_0 or q4_k", config.quantize);
}

}  // namespace weft
