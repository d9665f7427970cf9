#include "backend/gpu/recurrence.h"

#include "backend/gpu/recurrence/kernels.h"
#include "base/error.h"

namespace weft::gpu {
namespace {

RecurrentLayout recurrent_layout(const RecurrentShape& shape) {
  if (shape.key_size > kMaxKeySize) {
    fail("a recurrent layer has keys of {}, but a GPU takes at most {}; use --backend cpu",
         shape.key_size, kMaxKeySize);
  }
  return {shape};
}

}  // namespace

size_t Recurrence::state_bytes(const RecurrentShape& shape) {
  return sizeof(float) * recurrent_layout(shape).state_floats();
}

void Recurrence::run(const StepView& step, const op::Recur& op) {
  const RecurrentLayout layout = recurrent_layout(op.shape);
  const size_t rows = step.rows;
  const size_t mixed_floats = rows * layout.mixed_width();
  auto* scratch = scratch_.ensure<float>(mixed_floats + 2 * rows * layout.value_heads);
  const RecurArguments arguments{.step = step,
                                 .layout = layout,
                                 .layer = op.layer,
                                 .qkv = floats_of(op.qkv),
                                 .gate = floats_of(op.gate),
                                 .decay = floats_of(op.decay),
                                 .strength = floats_of(op.strength),
                                 .convolution = floats_of(op.convolution),
                                 .decay_rates = floats_of(op.decay_rates),
                                 .decay_bias = floats_of(op.decay_bias),
                                 .norm = floats_of(op.norm.weight),
                                 .epsilon = op.norm.epsilon,
                                 .tiled_heads = op.tiled_heads,
                                 .pool = bytes_of(op.pool),
                                 .out = floats_of(op.out),
                                 .mixed = scratch,
                                 .gates = reinterpret_cast<TokenGates*>(scratch + mixed_floats)};
  launch_convolve(device_, arguments);
  launch_delta_rule(device_, arguments);
  launch_finish(device_, arguments);
}

}  // namespace weft::gpu
