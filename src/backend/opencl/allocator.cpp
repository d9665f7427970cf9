#include "backend/opencl/allocator.h"

#include <algorithm>
#include <map>
#include <mutex>

#include "backend/gpu/runtime_errors.h"
#include "base/error.h"
#include "base/host.h"
#include "base/memory.h"

namespace weft::opencl {
namespace {

constexpr cl_uint kAllocationAlignment = 256;

struct Allocation {
  Allocator* owner;
  std::byte* start;  // As the driver gave it.
  size_t bytes;
  bool on_host;
};

// By address, since gpu::Memory's deleter gets nothing else.
std::map<const void*, Allocation> allocations;
std::mutex allocations_mutex;

}  // namespace

Allocator::Allocator(const FoundDevice& device, cl_context context, cl_command_queue queue)
    : device_(device), context_(context), queue_(queue) {
  if (!device.facts.has("cl_intel_unified_shared_memory")) return;
  allocate_on_device_ = WEFT_CL_EXTENSION(device.platform, clDeviceMemAllocINTEL);
  allocate_on_host_ = WEFT_CL_EXTENSION(device.platform, clHostMemAllocINTEL);
  free_ = WEFT_CL_EXTENSION(device.platform, clMemBlockingFreeINTEL);
  copy_ = WEFT_CL_EXTENSION(device.platform, clEnqueueMemcpyINTEL);
  fill_ = WEFT_CL_EXTENSION(device.platform, clEnqueueMemFillINTEL);
  set_argument_ = WEFT_CL_EXTENSION(device.platform, clSetKernelArgMemPointerINTEL);
}

// OpenCL does not say what other programs have taken.
size_t Allocator::free_memory() const {
  const size_t left = device_.facts.global_bytes - std::min(taken_, device_.facts.global_bytes);
  return device_.facts.shares_host_memory ? std::min(left, available_memory()) : left;
}

gpu::Memory Allocator::allocate(size_t bytes, bool on_host) {
  const DeviceFacts& facts = device_.facts;
  if (bytes > facts.largest_allocation - kAllocationAlignment) {
    fail(
        "{} is needed in one piece, but {} allows {}; use a smaller weight format, or fewer "
        "--gpu-layers or --max-num-tokens",
        format_bytes(bytes), facts.name, format_bytes(facts.largest_allocation));
  }
  // Drivers need not take so large an alignment.
  const size_t padded = bytes + kAllocationAlignment;
  void* start = nullptr;
  if (on_host || taken_ + bytes <= facts.global_bytes) {
    if (!free_) {
      start = clSVMAlloc(context_, CL_MEM_READ_WRITE | CL_MEM_SVM_FINE_GRAIN_BUFFER, padded, 0);
    } else if (on_host) {
      start = allocate_on_host_(context_, nullptr, padded, 0, nullptr);
    } else {
      start = allocate_on_device_(context_, device_.id, nullptr, padded, 0, nullptr);
    }
  }
  if (!start) gpu::fail_to_allocate(facts.name, bytes, free_memory());
  auto* first = static_cast<std::byte*>(start);
  std::byte* memory = first + -reinterpret_cast<uintptr_t>(start) % kAllocationAlignment;
  const std::lock_guard lock(allocations_mutex);
  allocations[memory] = {this, first, bytes, on_host};
  if (!on_host) taken_ += bytes;
  return {memory, release};
}

void Allocator::release(std::byte* memory) {
  const std::lock_guard lock(allocations_mutex);
  const auto [owner, start, bytes, on_host] = allocations.extract(memory).mapped();
  clFinish(owner->queue_);
  if (owner->free_) {
    owner->free_(owner->context_, start);
  } else {
    clSVMFree(owner->context_, start);
  }
  if (!on_host) owner->taken_ -= bytes;
}

bool Allocator::holds(const void* address) const {
  const std::lock_guard lock(allocations_mutex);
  const auto after = allocations.upper_bound(address);
  if (after == allocations.begin()) return false;
  const auto& [first, allocation] = *std::prev(after);
  return allocation.owner == this &&
         address < static_cast<const std::byte*>(first) + allocation.bytes;
}

void Allocator::copy(void* to, const void* from, size_t bytes) {
  if (bytes == 0) return;
  const cl_bool waits = holds(from) ? CL_FALSE : CL_TRUE;
  check((copy_ ? copy_ : clEnqueueSVMMemcpy)(queue_, waits, to, from, bytes, 0, nullptr, nullptr),
        "a copy");
}

void Allocator::clear(void* memory, size_t bytes) {
  if (bytes == 0) return;
  static constexpr cl_ulong kZeros[2] = {};
  const size_t pattern = bytes % sizeof kZeros == 0 ? sizeof kZeros : 1;
  check((fill_ ? fill_ : clEnqueueSVMMemFill)(queue_, memory, kZeros, pattern, bytes, 0, nullptr,
                                              nullptr),
        "clearing memory");
}

void Allocator::set_argument(cl_kernel kernel, cl_uint index, const void* address) const {
  check((set_argument_ ? set_argument_ : clSetKernelArgSVMPointer)(kernel, index, address),
        "passing an address");
}

void Allocator::allow_indirect_access(cl_kernel kernel) const {
  const auto allow = [&](cl_kernel_exec_info what, size_t bytes, const void* value) {
    check(clSetKernelExecInfo(kernel, what, bytes, value), "allowing indirect access");
  };
  if (free_) {
    const cl_bool yes = CL_TRUE;
    allow(CL_KERNEL_EXEC_INFO_INDIRECT_DEVICE_ACCESS_INTEL, sizeof yes, &yes);
    allow(CL_KERNEL_EXEC_INFO_INDIRECT_HOST_ACCESS_INTEL, sizeof yes, &yes);
    return;
  }
  if (device_.facts.is_cpu) return;  // All memory is its own.
  std::vector<void*> all;
  const std::lock_guard lock(allocations_mutex);
  for (const auto& [memory, allocation] : allocations) {
    if (allocation.owner == this) all.push_back(allocation.start);
  }
  allow(CL_KERNEL_EXEC_INFO_SVM_PTRS, all.size() * sizeof(void*), static_cast<void*>(all.data()));
}

}  // namespace weft::opencl
