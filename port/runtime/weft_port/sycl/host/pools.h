// The runtime API: memory that streams and graphs allocate and free in their order. It exists from
// the call that asks for it, which is earlier than it has to, and is on the books from when its
// command is queued. So each launch of a graph allocates anew, at the same address.
#pragma once

#include "memory.h"

// A pool is only a name for its device, and holds nothing back: SYCL has pools of its own.
using cudaMemPool_t = struct CUmemPoolHandle_st*;

enum cudaMemPoolAttr {
  cudaMemPoolReuseFollowEventDependencies = 1,
  cudaMemPoolReuseAllowOpportunistic,
  cudaMemPoolReuseAllowInternalDependencies,
  cudaMemPoolAttrReleaseThreshold,
};

namespace weft_port::detail {

inline Device& device_of(const cudaMemPoolProps& pool) {
  require(pool.allocType == cudaMemAllocationTypePinned);
  require(pool.location.type == cudaMemLocationTypeDevice, cudaErrorNotSupported);
  return Runtime::get().device(pool.location.id);
}

inline Device& device_of(cudaMemPool_t pool) { return output(reinterpret_cast<Device*>(pool)); }

inline Command allocation_command(Device& device, size_t bytes, void*& address) {
  require(bytes > 0);
  const Allocation allocation{device.allocate(bytes, Space::Device), bytes, Space::Device, &device};
  address = allocation.memory.get();
  const auto enter = [allocation] {
    Runtime::get().allocations[static_cast<char*>(allocation.memory.get())] = allocation;
    return nullptr;
  };
  return {.type = cudaGraphNodeTypeMemAlloc, .on_queue = enter};
}

inline Command release_command(const void* pointer) {
  require(pointer != nullptr);
  return {.type = cudaGraphNodeTypeMemFree,
          .on_queue = [=] { return withdraw(pointer, {Space::Device}).memory; }};
}

inline void* allocate_in_order(Device& device, size_t bytes, cudaStream_t stream) {
  void* address = nullptr;
  if (bytes > 0) submit(stream, allocation_command(device, bytes, address));
  return address;
}

}  // namespace weft_port::detail

template <class T>
cudaError_t cudaMallocAsync(T** pointer, size_t bytes, cudaStream_t stream) {
  using namespace weft_port::detail;
  return call([&] {
    output(pointer) = nullptr;
    *pointer = static_cast<T*>(allocate_in_order(*stream_of(stream).device, bytes, stream));
  });
}

template <class T>
cudaError_t cudaMallocFromPoolAsync(T** pointer, size_t bytes, cudaMemPool_t pool,
                                    cudaStream_t stream) {
  using namespace weft_port::detail;
  return call([&] {
    output(pointer) = nullptr;
    *pointer = static_cast<T*>(allocate_in_order(device_of(pool), bytes, stream));
  });
}

template <class T>
cudaError_t cudaMallocAsync(T** pointer, size_t bytes, cudaMemPool_t pool, cudaStream_t stream) {
  return cudaMallocFromPoolAsync(pointer, bytes, pool, stream);
}

inline cudaError_t cudaFreeAsync(void* pointer, cudaStream_t stream) {
  using namespace weft_port::detail;
  return call([&] {
    stream_of(stream);
    if (pointer != nullptr) submit(stream, release_command(pointer));
  });
}

inline cudaError_t cudaDeviceGetDefaultMemPool(cudaMemPool_t* pool, int device) {
  using namespace weft_port::detail;
  return call(
      [&] { output(pool) = reinterpret_cast<cudaMemPool_t>(&Runtime::get().device(device)); });
}

inline cudaError_t cudaDeviceGetMemPool(cudaMemPool_t* pool, int device) {
  return cudaDeviceGetDefaultMemPool(pool, device);
}

inline cudaError_t cudaMemPoolCreate(cudaMemPool_t* pool, const cudaMemPoolProps* properties) {
  using namespace weft_port::detail;
  return call(
      [&] { output(pool) = reinterpret_cast<cudaMemPool_t>(&device_of(output(properties))); });
}

inline cudaError_t cudaMemPoolDestroy(cudaMemPool_t pool) {
  using namespace weft_port::detail;
  return call([&] { device_of(pool); });
}

inline cudaError_t cudaMemPoolSetAttribute(cudaMemPool_t pool, cudaMemPoolAttr, void* value) {
  using namespace weft_port::detail;
  return call([&] { require(pool != nullptr && value != nullptr); });
}

inline cudaError_t cudaMemPoolTrimTo(cudaMemPool_t pool, size_t) {
  using namespace weft_port::detail;
  return call([&] { device_of(pool); });
}
