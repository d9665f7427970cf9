#include "engine/open_tiers.h"

#include "cache/tiers/disk_tier.h"
#include "cache/tiers/host_tier.h"

namespace weft {
namespace {

// All that decides the bytes of a slot, apart from its tokens.
Hash128 slot_identity(const ModelFiles& files, const ModelPlan& plan, const Backend& backend) {
  Hasher hasher;
  hasher.add(WEFT_VERSION).add(backend.numerics()).add(files.checkpoint.fingerprint());
  hasher.add(files.quantize ? info(*files.quantize).name : "").add(plan.layout.block_tokens());
  if (const Placement& placement = plan.placement; placement.is_split) {
    hasher.add(make_backend(plan.cpu_side)->numerics());
    hasher.add(placement.cpu_layers).add(placement.cpu_expert_layers);
  }
  for (const LayerSpec& layer : plan.spec.layers) hasher.add(layer.window);
  for (const RopeSpec& rope : plan.spec.ropes) {
    hasher.add_list(rope.frequencies_for(plan.limits.max_seq_len));
  }
  return hasher.result();
}

}  // namespace

TierSet open_tiers(const KvCacheConfig& config, const ModelFiles& files, const ModelPlan& plan,
                   const Backend& backend) {
  TierSet tiers;
  if (config.host_cache_size > 0) tiers.host = make_host_tier(config.host_cache_size);
  if (config.disk_cache_size > 0) {
    tiers.disk = open_disk_tier(config.disk_cache_path, config.disk_cache_size);
    tiers.identity = slot_identity(files, plan, backend);
  }
  return tiers;
}

}  // namespace weft
