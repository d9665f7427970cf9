#pragma once

#include "model/family.h"
#include "model/settings.h"
#include "model/spec.h"

namespace weft {

inline constexpr int kMaxWidth = 1 << 20;  // Of a row that a setting gives.
inline constexpr int kMaxLayers = 1024;

// Fills in `layers`, `ropes` and `context`, in a spec that has its hidden size.
void read_layers(const Settings& settings, const Design& design, ModelSpec& spec);

}  // namespace weft
