#include "engine_flags.h"

#include "config/check.h"
#include "config/values.h"

namespace weft::cli {
namespace {

constexpr uint64_t kDefaultDiskCacheSize = uint64_t{10} << 30;

template <class Setting, class T>
void override_with(Setting& setting, const std::optional<T>& flag) {
  if (flag) setting = T{*flag};
}

// A flag that switches a thing off also undoes what the file built on it.
void apply_cache_flags(KvCacheConfig& cache, const EngineFlags& flags) {
  override_with(cache.dtype, flags.kv_cache_dtype);
  override_with(cache.max_attention_window, flags.max_attention_window);
  if (flags.no_prefix_reuse) {
    cache.enable_block_reuse = false;
    cache.host_cache_size = 0;
  }
  if (flags.no_prefix_reuse || flags.disk_cache_size == 0U) {
    cache.disk_cache_path.clear();
    cache.disk_cache_size = 0;
  }
  if (flags.disk_cache) {
    cache.disk_cache_path = expand_home(*flags.disk_cache);
    if (cache.disk_cache_size == 0) cache.disk_cache_size = kDefaultDiskCacheSize;
  }
  override_with(cache.disk_cache_size, flags.disk_cache_size);
}

void apply_draft_flags(SpeculativeConfig& speculative, const EngineFlags& flags) {
  if (flags.speculate) {
    speculative.kind = *flags.speculate;
    speculative.draft_model.clear();
  }
  if (flags.draft_model) {
    speculative.kind = Speculation::DraftModel;
    speculative.draft_model = expand_home(*flags.draft_model);
  }
  override_with(speculative.max_draft_len, flags.max_draft_len);
}

}  // namespace

Config resolve(Config config, const EngineFlags& flags) {
  if (flags.config_file) read_config_file(expand_home(*flags.config_file), config);
  override_with(config.threads, flags.threads);
  override_with(config.backend, flags.backend);
  override_with(config.device, flags.device);
  override_with(config.gpu_layers, flags.gpu_layers);
  override_with(config.gpu_expert_layers, flags.gpu_expert_layers);
  override_with(config.dtype, flags.dtype);
  override_with(config.quantize, flags.quantize);
  if (flags.no_repack) config.repack = false;
  override_with(config.max_seq_len, flags.max_seq_len);
  override_with(config.max_num_tokens, flags.max_num_tokens);
  override_with(config.max_batch_size, flags.max_batch_size);
  apply_cache_flags(config.kv_cache, flags);
  apply_draft_flags(config.speculative, flags);
  check_config(config);
  return config;
}

}  // namespace weft::cli
