#pragma once

#include <string>
#include <vector>

#include "model/weight_sources.h"
#include "weft/config.h"

namespace weft {

// Which of a model's weights stay on the CPU while a GPU runs it.
struct Placement {
  bool is_split = false;  // If so, the embeddings do: a look-up gains nothing from a GPU.
  // These count from the first layer. If all layers stay, so does the output matrix.
  int cpu_layers = 0;
  int cpu_expert_layers = 0;  // At least cpu_layers.

  // Sets `keep_on_cpu`.
  WeightSources mark(WeightSources weights) const;
  // What stays, for a person. It must be split.
  std::string describe(const ModelSpec& spec) const;
};

// The placements that `config` allows, from the fastest to the one that takes least of the GPU.
// Experts leave before other weights, since a token reads few of them.
std::vector<Placement> allowed_placements(const Config& config, const ModelSpec& spec);

}  // namespace weft
