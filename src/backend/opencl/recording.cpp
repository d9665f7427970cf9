#include "backend/opencl/recording.h"

namespace weft::opencl {

bool Recording::is_supported(const FoundDevice& device) {
  const auto required = value_from<cl_command_queue_properties>(
      clGetDeviceInfo, device.id, CL_DEVICE_COMMAND_BUFFER_REQUIRED_QUEUE_PROPERTIES_KHR);
  return device.facts.has("cl_khr_command_buffer") && (required & ~CL_QUEUE_PROFILING_ENABLE) == 0;
}

Recording::Recording(const FoundDevice& device, cl_command_queue queue)
    : queue_(queue),
      add_(WEFT_CL_EXTENSION(device.platform, clCommandNDRangeKernelKHR)),
      finalize_(WEFT_CL_EXTENSION(device.platform, clFinalizeCommandBufferKHR)),
      enqueue_(WEFT_CL_EXTENSION(device.platform, clEnqueueCommandBufferKHR)) {
  const auto create = WEFT_CL_EXTENSION(device.platform, clCreateCommandBufferKHR);
  const auto release = WEFT_CL_EXTENSION(device.platform, clReleaseCommandBufferKHR);
  for (Buffer& buffer : buffers_) {
    cl_int status = CL_SUCCESS;
    buffer.commands = {create(1, &queue_, nullptr, &status), release};
    check(status, "recording a graph");
  }
}

Recording::~Recording() {
  for (const Buffer& buffer : buffers_) {
    if (cl_event run = buffer.last_run.get()) clWaitForEvents(1, &run);
  }
}

void Recording::add(cl_kernel kernel, const Range& range) {
  for (Buffer& buffer : buffers_) {
    const cl_sync_point_khr* after = buffer.last_command ? &*buffer.last_command : nullptr;
    cl_sync_point_khr added = 0;
    check(add_(buffer.commands.get(), nullptr, nullptr, kernel, 2, nullptr, range.global.data(),
               range.local.data(), after ? 1 : 0, after, &added, nullptr),
          "recording a graph");
    buffer.last_command = added;
  }
}

void Recording::finish() {
  for (const Buffer& buffer : buffers_)
    check(finalize_(buffer.commands.get()), "preparing a graph");
}

void Recording::replay() {
  Buffer& buffer = buffers_[replays_++ % buffers_.size()];
  cl_event run = buffer.last_run.get();
  if (run) check(clWaitForEvents(1, &run), "a step");
  check(enqueue_(0, nullptr, buffer.commands.get(), 0, nullptr, &run), "replaying a graph");
  buffer.last_run.reset(run);
}

}  // namespace weft::opencl
