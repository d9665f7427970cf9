#pragma once

#include <string>

#include "model/settings.h"
#include "model/spec.h"

namespace weft {

struct LayerRope {
  RopeSpec spec;
  int context = 0;  // What it is meant to reach; YaRN may go past the config's own length.
  op::QueryGrowth query_growth;
};

struct RopeUser {
  std::string layer_type;  // Such as "full_attention".
  int head_size = 0;
  // The model's top-level theta and scaling are not for this kind of layer, which has its own.
  bool is_local = false;

  auto operator<=>(const RopeUser&) const = default;
};

// The RoPE of one kind of layer, however the config spells it.
LayerRope read_rope(const Settings& settings, const RopeUser& user, int context);

}  // namespace weft
