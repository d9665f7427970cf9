#pragma once

#include "backend/gpu/matrix/product.h"

namespace weft::gpu {

// Where a mixture's tokens go. Choice c is the one of rank c % chosen in row c / chosen.
struct Routing {
  const float* logits;
  const float* expert_scales;
  int rows;
  int experts;
  int chosen;
  bool renormalize;

  Group* choices;  // As groups of one token, in slot c.
  float* weights;  // By choice.

  // Only if choices are gathered by expert.
  int* slots;  // By choice.
  Group* groups;
  int group_count;
  int group_tokens;
};

// out = the weighted results of each row's choices, added in order.
struct Mixing {
  Routing routing;
  const float* results;  // By slot.
  int width;
  bool accumulate;
  float* out;
};

void choose_experts(Device& device, const Routing& routing);
void gather_choices(Device& device, const Routing& routing);
void mix_results(Device& device, const Mixing& mixing);

}  // namespace weft::gpu
