#pragma once

#include "model/family.h"
#include "model/settings.h"
#include "model/spec.h"

namespace weft {

// What a config.json says of the text model, which in a multimodal one is a section of it.
Settings text_model_settings(const Settings& config);

// The settings already have the family's defaults.
ModelSpec read_spec(const Settings& settings, const Family& family);

// Applies what these settings say about sampling on top of `defaults`.
void read_generation_defaults(const Settings& settings, GenerationDefaults& defaults);

}  // namespace weft
