#pragma once

#include <string>

#include "model/settings.h"
#include "model/spec.h"

namespace weft {

struct LayerRope {
  RopeSpec spec;
  int context = 0;  // What it is meant to reach; YaRN may go past the config's own length.
};

// The RoPE of one kind of layer, such as "full_attention", however the config spells it.
LayerRope read_rope(const Settings& settings, const std::string& layer_type, int head_size,
                    int context);

}  // namespace weft
