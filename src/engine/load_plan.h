#pragma once

#include <optional>

#include "cache/layout.h"
#include "engine/graph_plan.h"
#include "engine/placement.h"
#include "engine/step_cost.h"
#include "model/decoder.h"
#include "weft/config.h"

namespace weft {

// How one model will fit the device.
struct ModelPlan {
  ModelSpec spec;      // With the windows that the settings put on it.
  bool repack = true;  // Of the weights that the CPU has.
  DecoderLimits limits;
  CacheLayout layout;
  GraphPlan graphs;
  bool overlaps_steps = false;  // The next step may be planned while this one runs.
  StepCost first_cost;
  Placement placement;
  BackendOptions cpu_side;  // If it is split.

  size_t weight_bytes = 0;    // Resident, or mapped when not repacked.
  size_t cpu_side_bytes = 0;  // The same, for those that a GPU leaves to the CPU.
  size_t buffer_bytes = 0;    // On a GPU, with room for its scratch and graphs.
  size_t cache_bytes = 0;     // The CPU takes it as it is used.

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

BackendOptions backend_options(const Config& config);

// Sets max_batch_size and max_num_tokens, where they are unset, to what suits the device.
Config with_device_defaults(Config config, const Backend& backend, size_t free_memory);

// On the CPU, the cache may grow to half of the memory that the weights leave, or further to hold
// one sequence of full length; on a GPU it takes up to 0.9. Weights that do not fit run from the
// file, or on a GPU stay with the CPU, and a context that does not fit is shortened, each with a
// warning. What was asked for by name is never given up: that is an error.
// `models` is the target, and then the draft model if there is one.
LoadPlan plan_load(const Config& config, std::span<const ModelSource> models,
                   const Backend& backend, size_t free_memory);

}  // namespace weft
