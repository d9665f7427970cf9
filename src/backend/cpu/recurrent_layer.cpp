#include "backend/cpu/recurrent_layer.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "base/error.h"

namespace weft::cpu {
namespace {

int convolved_heads(const RecurrentShape& shape) { return 2 * shape.key_heads + shape.value_heads; }

size_t size_of_head(const RecurrentShape& shape, int head) {
  return head < 2 * shape.key_heads ? shape.key_size : shape.value_size;
}

size_t channels_before(const RecurrentShape& shape, int head) {
  const size_t of_keys = std::min(head, 2 * shape.key_heads);
  return of_keys * shape.key_size + (head - of_keys) * shape.value_size;
}

// Where things start in a state's page, in floats.
size_t matrix_offset(const RecurrentShape& shape, int value_head) {
  return size_t{1} * value_head * shape.key_size * shape.value_size;
}

size_t history_offset(const RecurrentShape& shape, int head) {
  return matrix_offset(shape, shape.value_heads) + channels_before(shape, head) * (shape.taps - 1);
}

float* state_page(const op::Recur& op, std::span<const PageId> pages) {
  return reinterpret_cast<float*>(bytes_of(op.pool) + byte_offset(pages[op.layer]));
}

float softplus(float x) { return x > 20 ? x : std::log1p(std::exp(x)); }

}  // namespace

RecurrentLayer::RecurrentLayer(const Kernels& kernels, ThreadPool& pool)
    : kernels_(kernels), pool_(pool), workspaces_(pool.size()) {}

size_t RecurrentLayer::state_bytes(const RecurrentShape& shape) {
  return sizeof(float) * history_offset(shape, convolved_heads(shape));
}

float* RecurrentLayer::convolved(const RecurrentShape& shape, int head, int row) const {
  return reinterpret_cast<float*>(convolved_.data()) + channels_before(shape, head) * rows_ +
         row * size_of_head(shape, head);
}

void RecurrentLayer::run(const StepInput& step, const op::Recur& op) {
  const RecurrentShape& shape = op.shape;
  for (const StepSequence& sequence : step.sequences) {
    WEFT_ASSERT(!sequence.saves.empty() && sequence.saves.back().rows == sequence.rows);
  }
  rows_ = step.tokens.size();
  convolved_.ensure(sizeof(float) * rows_ * channels_before(shape, convolved_heads(shape)));
  const size_t tap_floats = size_t{1} * shape.taps * std::max(shape.key_size, shape.value_size);
  for (LazyMemory& workspace : workspaces_) {
    workspace.ensure(2 * sizeof(float) * std::max(tap_floats, rows_));
  }

  // Head by head, so that a long chunk among decode tokens is dealt out to all threads.
  const int sequences = static_cast<int>(step.sequences.size());
  const auto scratch = [&](int thread) {
    return reinterpret_cast<float*>(workspaces_[thread].data());
  };
  pool_.for_each(convolved_heads(shape) * sequences, [&](int task, int thread) {
    convolve(op, step.sequences[task % sequences], task / sequences, scratch(thread));
  });
  pool_.for_each(shape.value_heads * sequences, [&](int task, int thread) {
    apply_rule(op, step.sequences[task % sequences], task / sequences, scratch(thread));
  });
}

void RecurrentLayer::convolve(const op::Recur& op, const StepSequence& sequence, int head,
                              float* scratch) const {
  const RecurrentShape& shape = op.shape;
  const size_t size = size_of_head(shape, head);
  const size_t first_channel = channels_before(shape, head);
  const int kept = shape.taps - 1;

  float* weights = scratch;
  const float* by_channel = row_of(op.convolution, first_channel, shape.taps);
  for (int tap = 0; tap < shape.taps; ++tap) {
    for (size_t i = 0; i < size; ++i) weights[tap * size + i] = by_channel[i * shape.taps + tap];
  }
  float* history = weights + shape.taps * size;
  if (sequence.state.empty()) {
    std::fill_n(history, kept * size, 0.0f);
  } else {
    std::copy_n(state_page(op, sequence.state) + history_offset(shape, head), kept * size, history);
  }

  const size_t channels = channels_before(shape, convolved_heads(shape));
  const bool is_query = head < shape.key_heads;
  const bool is_value = head >= 2 * shape.key_heads;
  const float length = is_query ? 1 / std::sqrt(static_cast<float>(size)) : 1;
  const Convolution work{.weights = weights,
                         .history = history,
                         .in = row_of(op.qkv, sequence.first_row, channels) + first_channel,
                         .in_stride = channels,
                         .size = size,
                         .taps = shape.taps,
                         .tokens = sequence.rows,
                         .length = is_value ? 0 : length,
                         .out = convolved(shape, head, sequence.first_row)};
  kernels_.convolve(work);
  for (const StateSave& save : sequence.saves) {
    float* saved = state_page(op, save.pages) + history_offset(shape, head);
    for (int i = 0; i < kept; ++i) {
      std::copy_n(work.input(save.rows - kept + i), size, saved + i * size);
    }
  }
}

void RecurrentLayer::apply_rule(const op::Recur& op, const StepSequence& sequence, int value_head,
                                float* scratch) const {
  const RecurrentShape& shape = op.shape;
  float* decays = scratch;
  float* strengths = scratch + sequence.rows;
  const float rate = floats_of(op.decay_rates)[value_head];
  const float bias = floats_of(op.decay_bias)[value_head];
  for (int token = 0; token < sequence.rows; ++token) {
    const size_t at = size_t{1} * (sequence.first_row + token) * shape.value_heads + value_head;
    const float power = rate * softplus(floats_of(op.decay)[at] + bias);
    decays[token] = power < -60 ? 0 : std::exp(power);  // Subnormal products are slow.
    strengths[token] = 1 / (1 + std::exp(-floats_of(op.strength)[at]));
  }

  const int key_head = op.tiled_heads ? value_head % shape.key_heads
                                      : value_head / (shape.value_heads / shape.key_heads);
  const int v_head = 2 * shape.key_heads + value_head;
  const size_t offset = matrix_offset(shape, value_head);
  // Each stretch of tokens works in the page that it is saved to.
  const float* from = sequence.state.empty() ? nullptr : state_page(op, sequence.state) + offset;
  int done = 0;
  for (const StateSave& save : sequence.saves) {
    float* to = state_page(op, save.pages) + offset;
    if (!from) std::fill_n(to, matrix_offset(shape, 1), 0.0f);
    const int row = sequence.first_row + done;
    kernels_.delta_rule({.from = from ? from : to,
                         .to = to,
                         .key_size = shape.key_size,
                         .value_size = shape.value_size,
                         .tokens = save.rows - done,
                         .queries = convolved(shape, key_head, row),
                         .keys = convolved(shape, shape.key_heads + key_head, row),
                         .decays = decays + done,
                         .strengths = strengths + done,
                         .values = convolved(shape, v_head, row)});
    from = to;
    done = save.rows;
  }

  const size_t size = shape.value_size;
  for (int row = sequence.first_row; row < sequence.first_row + sequence.rows; ++row) {
    float* result = convolved(shape, v_head, row);
    if (op.norm.weight) {
      kernels_.rms_norm({result, size}, floats_of(op.norm.weight), op.norm.epsilon, result);
    }
    const size_t at = size_t{1} * row * shape.value_heads + value_head;
    float* out = row_of(op.out, at, size);
    std::memmove(out, row_of(op.gate, at, size), sizeof(float) * size);
    kernels_.gate({out, size}, result, {});
  }
}

}  // namespace weft::cpu
