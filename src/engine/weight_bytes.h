#pragma once

#include "model/weight_sources.h"

namespace weft {

// The memory that the CPU needs for some weights.
struct CpuWeightBytes {
  size_t resident = 0;
  size_t in_use = 0;  // The same if they are repacked, and otherwise what is mapped.
};
CpuWeightBytes cpu_weight_bytes(std::span<const MatrixSource* const> matrices, const Backend& cpu,
                                bool repack);

// What a GPU allocates for all but the weights that are marked `keep_on_cpu`.
size_t gpu_weight_bytes(const WeightSources& weights, const Backend& gpu);

}  // namespace weft
