// The launches of gpu/rows.h and gpu/sampling/kernels.h, on OpenCL.

#include "backend/gpu/rows.h"

#include "backend/gpu/sampling/kernels.h"
#include "backend/opencl/queue.h"
#include "base/arithmetic.h"

namespace weft::gpu {

static_assert(sizeof(SampleView) == 72 && kMaxLikeliest == 1024,
              "kernels/sampling.cl mirrors these");

void add_rows(Device& device, const op::Add& op) {
  opencl::launch(device, {"rows.cl", opencl::target_of(device)}, {"rows.add", "add", op.rows},
                 floats_of(op.base), floats_of(op.in), floats_of(op.norm.weight),
                 floats_of(op.gate), floats_of(op.out), op.width, op.norm.epsilon, op.scale);
}

void keep_output_rows(Device& device, const StepView& step, const op::KeepOutputRows& op) {
  if (step.outputs == 0 || step.outputs == step.rows) return;
  opencl::launch(device, {"rows.cl", opencl::target_of(device)},
                 {"rows.keep", "keep", ceil_div(op.width, opencl::kFewItems)}, floats_of(op.buffer),
                 step.output_rows, step.outputs, op.width);
}

// Here the first half only applies edits and masks.
void launch_summarise(Device& device, const SampleArguments& a) {
  constexpr int kStretch = 4096;
  opencl::launch(device, {"sampling.cl", opencl::target_of(device)},
                 {.name = "sample.edit",
                  .function = "edit",
                  .groups = a.rows,
                  .groups_y = ceil_div(a.vocabulary, kStretch),
                  .follows_addresses = true},
                 a.logits, a.samples, a.vocabulary, kStretch);
}

void launch_choose(Device& device, const SampleArguments& a) {
  const opencl::Target& target = opencl::target_of(device);
  opencl::launch(device, {"sampling.cl", target},
                 {.name = "sample.choose",
                  .function = "choose",
                  .groups = a.rows,
                  .items = target.is_cpu ? opencl::kFewItems : target.max_items,
                  .follows_addresses = true},
                 a.logits, a.samples, a.vocabulary, a.chosen);
}

}  // namespace weft::gpu
