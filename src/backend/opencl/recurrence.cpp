// The launches of gpu/recurrence/kernels.h, on OpenCL.

#include "backend/gpu/recurrence/kernels.h"
#include "backend/opencl/queue.h"
#include "base/arithmetic.h"

namespace weft::gpu {
namespace {

opencl::Program recurrence_program(const Device& device, const RecurrentLayout& layout) {
  return opencl::Program("recurrence.cl", opencl::target_of(device))
      .define("LANES", opencl::target_of(device).lanes)
      .define("KEY_HEADS", layout.key_heads)
      .define("KEY_SIZE", layout.key_size)
      .define("KEY_STRIDE", layout.key_stride())
      .define("VALUE_HEADS", layout.value_heads)
      .define("VALUE_SIZE", layout.value_size)
      .define("TAPS", layout.taps);
}

void launch_on_states(Device& device, const RecurArguments& a, const opencl::Launch& shape,
                      const auto&... arguments) {
  opencl::launch(device, recurrence_program(device, a.layout), shape, a.step.sequences,
                 a.step.tables, a.pool, a.step.layers, a.layer, arguments...);
}

}  // namespace

void launch_convolve(Device& device, const RecurArguments& a) {
  const int heads = 2 * a.layout.key_heads + a.layout.value_heads;
  launch_on_states(device, a, {"recur.convolve", "convolve", a.step.rows, heads},
                   a.step.row_sequences, a.qkv, a.convolution, a.decay, a.strength, a.decay_rates,
                   a.decay_bias, a.mixed, a.gates);
}

void launch_delta_rule(Device& device, const RecurArguments& a) {
  launch_on_states(
      device, a,
      {"recur.rule", "rule", a.step.sequence_count, a.layout.values() / kHeadSizeMultiple},
      int{a.tiled_heads}, a.mixed, a.gates);
}

void launch_finish(Device& device, const RecurArguments& a) {
  const int groups = ceil_div(a.layout.channels(), opencl::kFewItems);
  launch_on_states(device, a, {"recur.history", "save_history", groups, a.step.sequence_count},
                   a.qkv);
  opencl::launch(device, recurrence_program(device, a.layout),
                 {"recur.finish", "finish", a.step.rows, a.layout.value_heads}, a.mixed, a.gate,
                 a.norm, a.epsilon, a.out);
}

}  // namespace weft::gpu
