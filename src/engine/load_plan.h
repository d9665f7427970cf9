#pragma once

#include <algorithm>

#include "model/decoder.h"
#include "weft/config.h"

namespace weft {

// Also checks every setting that needs no model. Call it first, so that a mistake shows before a
// download.
std::unique_ptr<Backend> open_backend(const Config& config);

std::optional<DType> quantize_type(const Config& config);

// How a model will fit the device.
struct LoadPlan {
  bool repack = true;
  DecoderLimits limits;
  int slots = 0;

  size_t weight_bytes = 0;  // Resident, or mapped when not repacked.
  size_t buffer_bytes = 0;
  size_t slot_bytes = 0;

  // The longest sequence that fits. RoPE follows limits.max_seq_len, so that the memory which
  // happens to be free never changes an answer.
  int context() const {
    return static_cast<int>(std::min<int64_t>(limits.max_seq_len, int64_t{slots} * kPageTokens));
  }
};

// The cache may grow to half of the memory that the weights leave, or further to hold one sequence
// of full length. Weights that do not fit run from the file, and a context that does not fit is
// shortened, each with a warning. What was asked for by name is never given up: that is an error.
LoadPlan plan_load(const Config& config, const ModelSpec& spec, const WeightSources& weights,
                   const Backend& backend, size_t free_memory);

}  // namespace weft
