#pragma once

#include "backend/gpu/device.h"
#include "backend/gpu/sampling/views.h"

namespace weft::gpu {

// One warp summarises this many consecutive logits.
inline constexpr int kStretchLogits = 256;

// Of some logits. A NaN counts as infinity, and so makes `largest` useless.
struct alignas(16) LogitSummary {
  float largest;
  int first_largest;  // Its id.
  float least;        // Of those above minus infinity.
  float total;        // Of exp((logit - largest) / temperature).
};

struct Stretch {
  LogitSummary edited;  // At the row's temperature. A greedy row has only the first two fields.
  LogitSummary raw;     // At a temperature of 1, if the row reports log probabilities.
  uint64_t kept_mass;   // For the second kernel's own use.
};

struct SampleArguments {
  const float* logits;
  const SampleView* samples;
  Stretch* stretches;  // [rows][stretch_count]
  int* chosen;         // By row.
  int rows;
  int vocabulary;
  int stretch_count;
};

void launch_summarise(Device& device, const SampleArguments& arguments);
void launch_choose(Device& device, const SampleArguments& arguments);

}  // namespace weft::gpu
