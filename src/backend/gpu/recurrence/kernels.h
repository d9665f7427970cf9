#pragma once

#include "backend/backend.h"
#include "backend/gpu/device.h"
#include "backend/gpu/step_view.h"

namespace weft::gpu {

inline constexpr int kMaxKeySize = 256;

// Where things are, in floats. Keys are padded with zeros to whole vectors of 4.
//
//     a state's page   S[value_heads][value_size][key_stride] | history[taps - 1][channels]
//     a mixed row      q[key_heads][key_stride] | k, the same | v[value_heads][value_size]
//
// The history is the last rows of qkv, the oldest first.
struct RecurrentLayout : RecurrentShape {
  constexpr int key_stride() const { return (key_size + 3) / 4 * 4; }
  constexpr int values() const { return value_heads * value_size; }
  constexpr int channels() const { return 2 * key_heads * key_size + values(); }
  constexpr int first_value() const { return 2 * key_heads * key_stride(); }
  constexpr int mixed_width() const { return first_value() + values(); }
  constexpr size_t history() const { return static_cast<size_t>(values()) * key_stride(); }
  constexpr size_t state_floats() const {
    return history() + static_cast<size_t>(taps - 1) * channels();
  }
};

// How much of S a token keeps, and how much of its own correction it adds.
struct alignas(8) TokenGates {
  float decay;
  float strength;
};

// op::Recur, with what its kernels pass each other.
struct RecurArguments {
  StepView step;
  RecurrentLayout layout;
  int layer;
  const float* qkv;
  const float* gate;
  const float* decay;
  const float* strength;
  const float* convolution;
  const float* decay_rates;
  const float* decay_bias;
  const float* norm;
  float epsilon;
  bool tiled_heads;
  std::byte* pool;
  float* out;
  float* mixed;       // [rows][mixed_width]. The delta rule's result takes the place of v.
  TokenGates* gates;  // [rows][value_heads]

  // Null for a state of zeros.
  constexpr float* state(const SequenceView& sequence) const {
    return sequence.state < 0 ? nullptr : page(sequence.state);
  }
  constexpr int saved_rows(const SequenceView& sequence, int save) const {
    return step.tables[sequence.saves + save * (1 + step.layers)];
  }
  constexpr float* saved_state(const SequenceView& sequence, int save) const {
    return page(sequence.saves + save * (1 + step.layers) + 1);
  }
  constexpr float* page(int table) const {
    void* start = pool + byte_offset(static_cast<PageId>(step.tables[table + layer]));
    return static_cast<float*>(start);
  }
};

// In this order.
void launch_convolve(Device& device, const RecurArguments& arguments);
void launch_delta_rule(Device& device, const RecurArguments& arguments);
void launch_finish(Device& device, const RecurArguments& arguments);

}  // namespace weft::gpu
