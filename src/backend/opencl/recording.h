#pragma once

#include <array>

#include "backend/opencl/devices.h"

namespace weft::opencl {

struct Range {
  std::array<size_t, 2> global;
  std::array<size_t, 2> local;
};

// Launches in a command buffer. A driver need not let a buffer be queued while it still runs, and
// two steps may be outstanding, so there are two that take turns.
class Recording {
 public:
  static bool is_supported(const FoundDevice& device);

  Recording(const FoundDevice& device, cl_command_queue queue);
  Recording(const Recording&) = delete;
  ~Recording();

  // Each launch has its own, since PoCL reads a kernel's arguments only when the buffer is queued.
  OwnedKernel& new_kernel() { return kernels_.emplace_back(); }
  void add(cl_kernel kernel, const Range& range);
  void finish();
  void replay();

 private:
  struct Buffer {
    std::unique_ptr<_cl_command_buffer_khr, clReleaseCommandBufferKHR_fn> commands{nullptr,
                                                                                   nullptr};
    std::optional<cl_sync_point_khr> last_command;
    OwnedEvent last_run;
  };

  cl_command_queue queue_;
  clCommandNDRangeKernelKHR_fn add_;
  clFinalizeCommandBufferKHR_fn finalize_;
  clEnqueueCommandBufferKHR_fn enqueue_;
  std::vector<OwnedKernel> kernels_;
  std::array<Buffer, 2> buffers_;
  size_t replays_ = 0;
};

}  // namespace weft::opencl
