#pragma once

#include "model/family.h"
#include "model/settings.h"
#include "model/spec.h"

namespace weft {

ModelSpec read_spec(const Settings& settings, const Family& family);

// Applies what these settings say about sampling on top of `defaults`.
void read_generation_defaults(const Settings& settings, GenerationDefaults& defaults);

}  // namespace weft
