#include "backend/opencl/queue.h"

#include <utility>

#include "cache/page.h"

namespace weft::opencl {
namespace {

cl_command_queue create_queue(const Context& context) {
  constexpr cl_queue_properties kProperties[] = {CL_QUEUE_PROPERTIES, CL_QUEUE_PROFILING_ENABLE, 0};
  cl_int status = CL_SUCCESS;
  cl_command_queue queue =
      clCreateCommandQueueWithProperties(context.get(), context.device().id, kProperties, &status);
  check(status, "starting the device");
  return queue;
}

// How many work-groups run side by side, roughly. An Intel GPU counts each vector engine as a unit.
int multiprocessors_of(const DeviceFacts& facts, const Target& target) {
  const int engines = facts.is_cpu || target.lanes == 1 ? 1 : 128 / target.lanes;
  return std::max(facts.compute_units / engines, 1);
}

}  // namespace

Queue::Queue(Context& context, const Target& target)
    : context_(context),
      target_(target),
      queue_(create_queue(context)),
      allocator_(context.device(), context.get(), get()) {}

cl_kernel Queue::kernel(const Program& program, const char* function) {
  OwnedKernel& kernel = recording_ ? recording_->new_kernel() : kernels_[{program, function}];
  if (!kernel) {
    cl_int status = CL_SUCCESS;
    kernel.reset(clCreateKernel(context_.built(program), function, &status));
    check(status, function);
  }
  return kernel.get();
}

void Queue::submit(cl_kernel kernel, const Range& range, const char* name) {
  if (recording_) return recording_->add(kernel, range);
  check(clEnqueueNDRangeKernel(get(), kernel, 2, nullptr, range.global.data(), range.local.data(),
                               0, nullptr, nullptr),
        name);
}

std::shared_ptr<Recording> Queue::end_recording() {
  std::shared_ptr<Recording> recording = std::exchange(recording_, nullptr);
  recording->finish();
  return recording;
}

std::shared_ptr<gpu::Device> open_device(std::optional<int> index, const Wishes& wishes) {
  const FoundDevice found = choose_device(index, wishes);
  const DeviceFacts& facts = found.facts;
  const Target target = choose_target(facts, wishes);
  const gpu::DeviceInfo info{
      .name = facts.name,
      .warp_width = target.lanes,
      .multiprocessors = multiprocessors_of(facts, target),
      .shared_bytes = facts.local_bytes,
      .matrix_units = target.lanes > 1 ? gpu::MatrixUnits::Warp : gpu::MatrixUnits::None,
      .has_graphs = Recording::is_supported(found),
      .compiles_kernels = true,
      .largest_allocation = facts.largest_allocation - kPageAlignment,
      .path = target.describe(),
      .driver = facts.driver};
  return std::make_shared<gpu::Device>(info, new Queue(Context::of(found), target));
}

}  // namespace weft::opencl
