#pragma once

#include <optional>
#include <string>
#include <vector>

#include "weft/config.h"

namespace weft::cli {

// What the command line says about the engine. A flag that was not given is unset.
struct EngineFlags {
  std::optional<std::string> config_file;
  std::optional<int> threads;
  std::optional<std::string> backend;
  std::optional<int> device;
  std::optional<int> gpu_layers;
  std::optional<int> gpu_expert_layers;
  std::optional<std::string> dtype;
  std::optional<std::string> quantize;
  bool no_repack = false;
  std::optional<int> max_seq_len;
  std::optional<int> max_num_tokens;
  std::optional<int> max_batch_size;

  std::optional<std::string> kv_cache_dtype;
  std::optional<std::vector<int>> max_attention_window;
  bool no_prefix_reuse = false;
  std::optional<std::string> disk_cache;
  std::optional<uint64_t> disk_cache_size;

  std::optional<Speculation> speculate;
  std::optional<std::string> draft_model;
  std::optional<int> max_draft_len;
};

// Lays the file over `config` and the flags over both, and checks the result.
Config resolve(Config config, const EngineFlags& flags);

}  // namespace weft::cli
