#pragma once

#include <optional>

#include "cache/layout.h"
#include "model/decoder.h"
#include "weft/config.h"

namespace weft {

// How one model will fit the device.
struct ModelPlan {
  ModelSpec spec;  // With the windows that the settings put on it.
  bool repack = true;
  DecoderLimits limits;
  CacheLayout layout;
  // Decode batches are rounded up to these sizes with dummy rows. Empty for no padding.
  std::vector<int> padded_sizes;

  size_t weight_bytes = 0;  // Resident, or mapped when not repacked.
  size_t buffer_bytes = 0;
  size_t cache_bytes = 0;  // The most: it is taken as it is used.

  // The least cache that holds one sequence of this length, and the dummy rows' pages.
  size_t cache_bytes_for(int length) const;
};

struct LoadPlan {
  ModelPlan target;
  std::optional<ModelPlan> draft;
  // The longest sequence that fits. RoPE follows limits.max_seq_len, so that the memory which
  // happens to be free never changes an answer.
  int context = 0;
};

struct ModelSource {
  const ModelSpec& spec;
  const WeightSources& weights;
  bool quantized_at_load = false;
};

// The cache may grow to half of the memory that the weights leave, or further to hold one sequence
// of full length. Weights that do not fit run from the file, and a context that does not fit is
// shortened, each with a warning. What was asked for by name is never given up: that is an error.
// `models` is the target, and then the draft model if there is one.
LoadPlan plan_load(const Config& config, std::span<const ModelSource> models,
                   const Backend& backend, size_t free_memory);

}  // namespace weft
