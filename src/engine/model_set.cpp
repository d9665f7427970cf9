#include "engine/model_set.h"

#include "base/error.h"
#include "config/check.h"
#include "formats/locate.h"

namespace weft {

std::unique_ptr<Backend> open_backend(const Config& config) {
  check_config(config);
  std::unique_ptr<Backend> backend = make_backend(backend_options(config));
  if (!backend->is_gpu() && (config.gpu_layers > 0 || config.gpu_expert_layers > 0)) {
    fail("{} asks for a GPU, but the back end is the CPU; `weft info` says why",
         config.gpu_layers > 0 ? "gpu_layers" : "gpu_expert_layers");
  }
  return backend;
}

ModelFiles::ModelFiles(const std::string& name, const Config& config, bool is_draft)
    : checkpoint(locate_model(name, config.on_download)),
      // A draft that comes as GGUF has had its type chosen already.
      quantize(is_draft && checkpoint.gguf() ? std::nullopt : quantize_type(config)),
      weights(find_weights(checkpoint, quantize)) {
  checkpoint.release_pages();
}

ModelSet::ModelSet(const Config& config, std::unique_ptr<Backend> backend)
    : backend_(backend ? std::move(backend) : open_backend(config)) {
  target_.emplace(config.model, config, false);
  if (config.speculative.kind == Speculation::DraftModel) {
    draft_.emplace(config.speculative.draft_model, config, true);
  }
}

LoadPlan ModelSet::plan(const Config& config) const {
  std::vector<ModelSource> sources;
  for (const ModelFiles* files : {&target(), draft()}) {
    if (!files) continue;
    sources.push_back({files->checkpoint.spec(), files->weights, files->quantize.has_value()});
  }
  return plan_load(config, sources, *backend_, backend_->free_memory());
}

Config without_shortcuts(Config config) {
  config.speculative = {.kind = Speculation::Off};
  config.kv_cache.enable_block_reuse = false;
  config.kv_cache.host_cache_size = 0;
  config.kv_cache.disk_cache_size = 0;
  config.kv_cache.disk_cache_path.clear();
  return config;
}

}  // namespace weft
