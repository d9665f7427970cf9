#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "weft/error.h"
#include "weft/types.h"

namespace weft {

// Only `dtype` and `max_attention_window` change what a model says.
struct KvCacheConfig {
  bool enable_block_reuse = true;        // Prompts reuse what earlier requests computed.
  bool enable_partial_reuse = true;      // To the token, and not only to the block.
  bool enable_swa_scratch_reuse = true;  // Windowed layers share memory for what they soon forget.
  int tokens_per_block = 32;             // A multiple of 32, up to 1024.

  // Of the memory that the weights leave. If unset: on the CPU half, or what one full context
  // needs; on a GPU up to 0.9.
  std::optional<double> free_memory_fraction;
  int max_tokens = 0;  // No more memory than this many tokens take in every layer. 0 is no limit.

  std::string dtype = "auto";  // Or "int8".
  // Windows for the layers, repeated over them. A layer's own window is never widened.
  std::vector<int> max_attention_window;

  // In bytes. Evicted blocks go to the host tier, and all blocks go to the disk tier.
  uint64_t host_cache_size = 0;
  uint64_t disk_cache_size = 0;
  std::string disk_cache_path;
};

enum class CapacityPolicy {
  MaxUtilization,     // A request starts once its prompt fits, and may be paused for room later.
  GuaranteedNoEvict,  // It starts once it fits at its longest, and is never paused.
  StaticBatch,        // The same, but no request starts until the running ones have all ended.
};

enum class ChunkingPolicy { FirstComeFirstServed, EqualProgress };

struct SchedulerConfig {
  CapacityPolicy capacity_policy = CapacityPolicy::MaxUtilization;
  ChunkingPolicy chunking_policy = ChunkingPolicy::FirstComeFirstServed;
  bool enable_chunked_prefill = true;  // False splits a prompt only where a step cannot hold it.
  // While others decode, prefill is cut to keep a step near this long. 0 is no target.
  int inter_token_ms = 200;
  // On a GPU, the next step is otherwise planned while this one runs.
  bool disable_overlap = false;
};

enum class Speculation { Off, NGram, DraftModel };

// Drafts change the speed, and never the text.
struct SpeculativeConfig {
  Speculation kind = Speculation::NGram;
  std::string draft_model;  // Named as Config::model is. It must have the same vocabulary.
  int max_draft_len = 15;   // Up to 64.
  int max_matching_ngram_size = 16;
  int max_concurrency = 0;  // No drafts with more requests running than this. 0 is no limit.
};

// For back ends that replay recorded decode steps. The CPU's does not.
struct GraphConfig {
  bool enabled = true;
  std::vector<int> batch_sizes;  // If empty, they are generated.
  int max_batch_size = 0;        // 0 is the largest of batch_sizes, or 128.
  bool enable_padding = false;   // Rounds a batch up to the next size with dummy rows.
};

struct Config {
  // A Hugging Face name, a folder, a .gguf file, or "owner/name:Q4_K_M".
  std::string model;
  std::string backend = "auto";  // Or "cpu", "cuda", "hip", "sycl" or "opencl".
  std::optional<int> device;     // For "opencl": one of those that `weft info` lists.
  // The layers whose weights are on the GPU, and those whose experts are. The CPU has the rest.
  // If unset: as many as fit.
  std::optional<int> gpu_layers;
  std::optional<int> gpu_expert_layers;
  int threads = 0;  // 0 is one for each usable core.
  // "float32" keeps activations and the cache in f32, for reference work.
  std::string dtype = "auto";
  std::string quantize;  // "q8_0", "q4_0" or "q4_k". Empty leaves the weights as published.
  // False runs straight from the mapped file, as also happens when the weights exceed memory.
  bool repack = true;

  int max_seq_len = 0;  // Prompt and reply. 0 is the model's own, or as much as memory holds.
  // If unset, these suit the device: 64 and 512 on the CPU, up to 256 and 8192 on a GPU.
  std::optional<int> max_batch_size;  // Requests that run together.
  std::optional<int> max_num_tokens;  // In one step. Longer prompts go in chunks.

  ProgressCallback on_download;

  KvCacheConfig kv_cache;
  SchedulerConfig scheduler;
  SpeculativeConfig speculative;
  GraphConfig graphs;
};

// Sets what a YAML file in TensorRT-LLM's form names, and leaves the rest of `config` as it is.
WEFT_API void read_config_file(const std::string& path, Config& config);

}  // namespace weft
