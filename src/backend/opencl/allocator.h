#pragma once

#include "backend/gpu/device.h"
#include "backend/opencl/devices.h"

namespace weft::opencl {

// Memory with plain addresses, which the host code shared with CUDA needs: Intel's unified shared
// memory, or else fine-grained SVM. It must outlive what it hands out.
class Allocator {
 public:
  Allocator(const FoundDevice& device, cl_context context, cl_command_queue queue);

  size_t free_memory() const;
  gpu::Memory allocate(size_t bytes, bool on_host);

  // Queued. A copy from memory that is not ours ends before this returns.
  void copy(void* to, const void* from, size_t bytes);
  void clear(void* memory, size_t bytes);

  void set_argument(cl_kernel kernel, cl_uint index, const void* address) const;
  // For a kernel that follows addresses which it finds in memory.
  void allow_indirect_access(cl_kernel kernel) const;

 private:
  static void release(std::byte* memory);
  bool holds(const void* address) const;

  const FoundDevice& device_;
  cl_context context_;
  cl_command_queue queue_;
  size_t taken_ = 0;

  // Null with SVM.
  clDeviceMemAllocINTEL_fn allocate_on_device_ = nullptr;
  clHostMemAllocINTEL_fn allocate_on_host_ = nullptr;
  clMemBlockingFreeINTEL_fn free_ = nullptr;
  clEnqueueMemcpyINTEL_fn copy_ = nullptr;
  clEnqueueMemFillINTEL_fn fill_ = nullptr;
  clSetKernelArgMemPointerINTEL_fn set_argument_ = nullptr;
};

}  // namespace weft::opencl
