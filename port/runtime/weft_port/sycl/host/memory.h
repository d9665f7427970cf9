// The runtime API: allocating memory, and asking what a pointer is. All of it is SYCL's USM.
#pragma once

#include "../../common/memory_types.h"
#include "devices.h"

inline constexpr unsigned cudaHostAllocDefault = 0;
inline constexpr unsigned cudaHostAllocPortable = 1;
inline constexpr unsigned cudaHostAllocMapped = 2;
inline constexpr unsigned cudaHostAllocWriteCombined = 4;
inline constexpr unsigned cudaHostRegisterDefault = 0;
inline constexpr unsigned cudaHostRegisterPortable = 1;
inline constexpr unsigned cudaHostRegisterMapped = 2;
inline constexpr unsigned cudaHostRegisterReadOnly = 8;
inline constexpr unsigned cudaMemAttachGlobal = 1;
inline constexpr unsigned cudaMemAttachHost = 2;
inline constexpr unsigned cudaMemAttachSingle = 4;

struct cudaExtent {
  size_t width, height, depth;
};
struct cudaPos {
  size_t x, y, z;
};
struct cudaPitchedPtr {
  void* ptr;
  size_t pitch, xsize, ysize;
};

inline cudaExtent make_cudaExtent(size_t width, size_t height, size_t depth) {
  return {width, height, depth};
}
inline cudaPos make_cudaPos(size_t x, size_t y, size_t z) { return {x, y, z}; }
inline cudaPitchedPtr make_cudaPitchedPtr(void* start, size_t pitch, size_t width, size_t height) {
  return {start, pitch, width, height};
}

enum cudaMemoryAdvise {
  cudaMemAdviseSetReadMostly = 1,
  cudaMemAdviseUnsetReadMostly,
  cudaMemAdviseSetPreferredLocation,
  cudaMemAdviseUnsetPreferredLocation,
  cudaMemAdviseSetAccessedBy,
  cudaMemAdviseUnsetAccessedBy,
};

namespace weft_port::detail {

inline void* allocate(size_t bytes, Space space) {
  Device& device = current_device();
  if (bytes == 0) return nullptr;
  const std::shared_ptr<void> memory = device.allocate(bytes, space);
  Runtime::get().allocations[static_cast<char*>(memory.get())] = {memory, bytes, space, &device};
  return memory.get();
}

template <class T>
cudaError_t allocate_into(T** pointer, size_t bytes, Space space) {
  return call([&] {
    output(pointer) = nullptr;
    *pointer = static_cast<T*>(allocate(bytes, space));
  });
}

// Takes an allocation off the books. Its memory lasts as long as the result.
inline Allocation withdraw(const void* pointer, std::initializer_list<Space> spaces,
                           cudaError_t otherwise = cudaErrorInvalidValue) {
  auto& allocations = Runtime::get().allocations;
  const auto found = allocations.find(static_cast<const char*>(pointer));
  require(found != allocations.end() && std::ranges::count(spaces, found->second.space) > 0,
          otherwise);
  return std::move(allocations.extract(found).mapped());
}

// Queued work may still use the memory, so this waits, as CUDA does.
inline cudaError_t release(const void* pointer, std::initializer_list<Space> spaces) {
  return call([&] {
    current_device();
    if (pointer == nullptr) return;
    const Allocation allocation = withdraw(pointer, spaces);
    allocation.device->wait_for_all();
  });
}

inline size_t times(size_t a, size_t b) {
  size_t product = 0;
  require(!__builtin_mul_overflow(a, b, &product), cudaErrorMemoryAllocation);
  return product;
}

inline size_t pitch_for(size_t width) {
  return times(width / Device::kAlignment + (width % Device::kAlignment != 0), Device::kAlignment);
}

inline cudaPointerAttributes attributes_of(const void* pointer) {
  void* address = const_cast<void*>(pointer);
  const auto* found = Runtime::get().find(pointer);
  if (found == nullptr) return {cudaMemoryTypeUnregistered, cudaInvalidDeviceId, nullptr, address};
  const Device& device = *found->second.device;
  switch (found->second.space) {
    case Space::Device: return {cudaMemoryTypeDevice, device.ordinal(), address, nullptr};
    case Space::Managed: return {cudaMemoryTypeManaged, device.ordinal(), address, address};
    case Space::Pinned: return {cudaMemoryTypeHost, device.ordinal(), address, address};
    default:
      const bool is_reached = device.sycl_device().has(sycl::aspect::usm_system_allocations);
      return {cudaMemoryTypeHost, device.ordinal(), is_reached ? address : nullptr, address};
  }
}

// For advice on where managed memory should live, which SYCL's driver decides by itself.
inline cudaError_t accept_hint(const void* pointer, cudaStream_t stream = nullptr) {
  return call([&] {
    const bool reaches_all =
        stream_of(stream).device->sycl_device().has(sycl::aspect::usm_system_allocations);
    require(reaches_all || attributes_of(pointer).type == cudaMemoryTypeManaged);
  });
}

}  // namespace weft_port::detail

// Each function that returns memory comes for void** and for T**, as in CUDA.

template <class T>
cudaError_t cudaMalloc(T** pointer, size_t bytes) {
  return weft_port::detail::allocate_into(pointer, bytes, weft_port::detail::Space::Device);
}
inline cudaError_t cudaMalloc(void** pointer, size_t bytes) {
  return cudaMalloc<void>(pointer, bytes);
}

template <class T>
cudaError_t cudaMallocManaged(T** pointer, size_t bytes, unsigned = cudaMemAttachGlobal) {
  return weft_port::detail::allocate_into(pointer, bytes, weft_port::detail::Space::Managed);
}

template <class T>
cudaError_t cudaHostAlloc(T** pointer, size_t bytes, unsigned) {
  return weft_port::detail::allocate_into(pointer, bytes, weft_port::detail::Space::Pinned);
}

template <class T>
cudaError_t cudaMallocHost(T** pointer, size_t bytes, unsigned flags = cudaHostAllocDefault) {
  return cudaHostAlloc(pointer, bytes, flags);
}

template <class T>
cudaError_t cudaMallocPitch(T** pointer, size_t* pitch, size_t width, size_t height) {
  using namespace weft_port::detail;
  return call([&] {
    require(pointer != nullptr);
    output(pitch) = pitch_for(width);
    *pointer = static_cast<T*>(allocate(times(*pitch, height), Space::Device));
  });
}

inline cudaError_t cudaMalloc3D(cudaPitchedPtr* pitched, cudaExtent extent) {
  using namespace weft_port::detail;
  return call([&] {
    output(pitched) = {nullptr, pitch_for(extent.width), extent.width, extent.height};
    pitched->ptr =
        allocate(times(times(pitched->pitch, extent.height), extent.depth), Space::Device);
  });
}

inline cudaError_t cudaFree(void* pointer) {
  using weft_port::detail::Space;
  return weft_port::detail::release(pointer, {Space::Device, Space::Managed});
}

inline cudaError_t cudaFreeHost(void* pointer) {
  return weft_port::detail::release(pointer, {weft_port::detail::Space::Pinned});
}

// SYCL cannot pin memory afterwards, so kernels reach it only on a device that reaches all memory.
inline cudaError_t cudaHostRegister(void* pointer, size_t bytes, unsigned flags) {
  using namespace weft_port::detail;
  return call([&] {
    Device& device = current_device();
    require(pointer != nullptr && bytes > 0);
    require(Runtime::get().find(pointer) == nullptr, cudaErrorHostMemoryAlreadyRegistered);
    require((flags & cudaHostRegisterMapped) == 0 ||
                device.sycl_device().has(sycl::aspect::usm_system_allocations),
            cudaErrorNotSupported);
    Runtime::get().allocations[static_cast<char*>(pointer)] = {
        {}, bytes, Space::Registered, &device};
  });
}

inline cudaError_t cudaHostUnregister(void* pointer) {
  using namespace weft_port::detail;
  return call([&] {
    withdraw(pointer, {Space::Registered}, cudaErrorHostMemoryNotRegistered).device->wait_for_all();
  });
}

template <class T>
cudaError_t cudaHostGetDevicePointer(T** on_device, void* on_host, unsigned flags) {
  using namespace weft_port::detail;
  return call([&] {
    const cudaPointerAttributes found = attributes_of(on_host);
    require(flags == 0 && found.hostPointer != nullptr && found.devicePointer != nullptr);
    output(on_device) = static_cast<T*>(found.devicePointer);
  });
}

inline cudaError_t cudaPointerGetAttributes(cudaPointerAttributes* result, const void* pointer) {
  using namespace weft_port::detail;
  return call([&] { output(result) = attributes_of(pointer); });
}

// Where SYCL cannot tell what is free, only this program's allocations count.
inline cudaError_t cudaMemGetInfo(size_t* free, size_t* total) {
  using namespace weft_port::detail;
  return call([&] {
    const Device& device = current_device();
    size_t left = output(total) = device.info<sycl::info::device::global_mem_size>();
    for (const auto& [start, allocation] : Runtime::get().allocations) {
      const bool counts = allocation.device == &device && allocation.space == Space::Device;
      if (counts) left -= std::min(left, allocation.bytes);
    }
    if (device.sycl_device().has(sycl::aspect::ext_intel_free_memory)) {
      left = device.info<sycl::ext::intel::info::device::free_memory>();
    }
    output(free) = left;
  });
}

// A location is a cudaMemLocation since CUDA 13, and a device's number before it.
inline cudaError_t cudaMemPrefetchAsync(const void* pointer, size_t, cudaMemLocation, unsigned,
                                        cudaStream_t stream = nullptr) {
  return weft_port::detail::accept_hint(pointer, stream);
}
inline cudaError_t cudaMemPrefetchAsync(const void* pointer, size_t, int,
                                        cudaStream_t stream = nullptr) {
  return weft_port::detail::accept_hint(pointer, stream);
}
inline cudaError_t cudaMemAdvise(const void* pointer, size_t, cudaMemoryAdvise, cudaMemLocation) {
  return weft_port::detail::accept_hint(pointer);
}
inline cudaError_t cudaMemAdvise(const void* pointer, size_t, cudaMemoryAdvise, int) {
  return weft_port::detail::accept_hint(pointer);
}
inline cudaError_t cudaStreamAttachMemAsync(cudaStream_t stream, const void* pointer, size_t = 0,
                                            unsigned = cudaMemAttachSingle) {
  return weft_port::detail::accept_hint(pointer, stream);
}
