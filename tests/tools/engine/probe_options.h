#pragma once

#include <map>
#include <span>
#include <sstream>
#include <string>
#include <vector>

#include "base/error.h"
#include "weft/config.h"

namespace weft {

// The NAME=VALUE words of a probe. Every probe takes backend, gpu_layers, gpu_expert_layers, dtype,
// threads, quantize, repack (0 or 1) and max_seq_len, as in Config; chunk, the tokens in a step;
// and from KvCacheConfig, kv_dtype, windows (with commas) and scratch (0 or 1).
class ProbeOptions {
 public:
  // `own` has the probe's further names, with their defaults.
  ProbeOptions(std::span<char*> words, std::map<std::string, std::string> own) {
    values_.merge(own);
    for (const std::string word : words) {
      const size_t equals = word.find('=');
      const auto found = values_.find(word.substr(0, equals));
      if (equals == word.npos || found == values_.end()) fail("unknown option '{}'", word);
      found->second = word.substr(equals + 1);
    }
  }

  int number(const char* name) const { return std::stoi(values_.at(name)); }

  Config config(const char* model) const {
    Config config{.model = model,
                  .backend = values_.at("backend"),
                  .gpu_layers = number_if_given("gpu_layers"),
                  .gpu_expert_layers = number_if_given("gpu_expert_layers"),
                  .threads = number("threads"),
                  .dtype = values_.at("dtype"),
                  .quantize = values_.at("quantize"),
                  .repack = number("repack") != 0,
                  .max_seq_len = number("max_seq_len"),
                  .max_num_tokens = number("chunk")};
    config.kv_cache.dtype = values_.at("kv_dtype");
    config.kv_cache.enable_swa_scratch_reuse = number("scratch") != 0;
    std::istringstream windows(values_.at("windows"));
    for (std::string window; std::getline(windows, window, ',');) {
      config.kv_cache.max_attention_window.push_back(std::stoi(window));
    }
    // A GPU's cache is taken at once, and many probes share one GPU.
    if (config.backend != "cpu") config.kv_cache.max_tokens = 8192;
    return config;
  }

 private:
  std::optional<int> number_if_given(const char* name) const {
    return values_.at(name).empty() ? std::nullopt : std::optional(number(name));
  }

  std::map<std::string, std::string> values_{
      {"backend", "cpu"}, {"gpu_layers", ""},   {"gpu_expert_layers", ""}, {"dtype", "auto"},
      {"threads", "1"},   {"quantize", ""},     {"repack", "1"},           {"max_seq_len", "0"},
      {"chunk", "128"},   {"kv_dtype", "auto"}, {"windows", ""},           {"scratch", "1"}};
};

}  // namespace weft
