#pragma once

#include "cache/lower_tiers.h"
#include "engine/model_set.h"

namespace weft {

// The host and disk tiers that the settings ask for. A disk tier makes it read all of the weights.
TierSet open_tiers(const KvCacheConfig& config, const ModelFiles& files, const ModelPlan& plan,
                   const Backend& backend);

}  // namespace weft
