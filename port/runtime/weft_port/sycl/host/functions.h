// The runtime API: launching kernels by pointer, their attributes, and occupancy.
#pragma once

#include "devices.h"

#include "../../common/launch_config.h"

enum cudaFuncAttribute {
  cudaFuncAttributeMaxDynamicSharedMemorySize = 8,
  cudaFuncAttributePreferredSharedMemoryCarveout,
};

namespace weft_port::detail {

// A kernel, or its address.
struct KernelName {
  KernelName(const void* address) : address(address) {}
  template <class... Parameters>
  KernelName(void (*kernel)(Parameters...)) : address(kernel_address(kernel)) {}

  const void* address;
};

// From threads and dynamic shared memory alone.
inline int resident_blocks(const Device& device, int threads, size_t shared_bytes) {
  require(threads > 0);
  if (static_cast<size_t>(threads) > device.most_threads()) return 0;
  const int warps = (threads - 1) / device.warp_size() + 1;
  const size_t blocks =
      std::min(kBlocksPerMultiprocessor, kThreadsPerMultiprocessor / device.warp_size() / warps);
  return static_cast<int>(
      std::min(blocks, device.shared_bytes() / std::max<size_t>(shared_bytes, 1)));
}

inline cudaError_t accept_preference() {
  return call([] { current_device(); });
}

}  // namespace weft_port::detail

inline cudaError_t cudaLaunchKernel(weft_port::detail::KernelName kernel, dim3 grid, dim3 block,
                                    void** arguments, size_t shared_bytes = 0,
                                    cudaStream_t stream = nullptr) {
  weft_port::detail::Launch launch(grid, block, shared_bytes, stream);
  weft_port::detail::call_by_address(kernel.address, arguments);
  return launch.status;
}

inline cudaError_t cudaLaunchKernelExC(const cudaLaunchConfig_t* config,
                                       weft_port::detail::KernelName kernel, void** arguments) {
  if (config == nullptr) return weft_port::detail::call([] { throw cudaErrorInvalidValue; });
  return cudaLaunchKernel(kernel, config->gridDim, config->blockDim, arguments,
                          config->dynamicSmemBytes, config->stream);
}

template <class... Parameters, class... Arguments>
cudaError_t cudaLaunchKernelEx(const cudaLaunchConfig_t* config, void (*kernel)(Parameters...),
                               Arguments&&... arguments) {
  if (config == nullptr) return weft_port::detail::call([] { throw cudaErrorInvalidValue; });
  weft_port::detail::Launch launch(config->gridDim, config->blockDim, config->dynamicSmemBytes,
                                   config->stream);
  kernel(std::forward<Arguments>(arguments)...);
  return launch.status;
}

// SYCL tells neither a kernel's registers nor its static shared memory, so those are 0.
inline cudaError_t cudaFuncGetAttributes(cudaFuncAttributes* attributes,
                                         weft_port::detail::KernelName kernel) {
  using namespace weft_port::detail;
  return call([&] {
    const Device& device = current_device();
    require(kernel.address != nullptr, cudaErrorInvalidDeviceFunction);
    const auto usual = static_cast<int>(std::min(kDefaultSharedBytes, device.shared_bytes()));
    output(attributes) = {};
    attributes->maxThreadsPerBlock = static_cast<int>(device.most_threads());
    attributes->ptxVersion = attributes->binaryVersion = WEFT_PORT_CUDA_ARCH / 10;
    attributes->maxDynamicSharedSizeBytes =
        Runtime::get().dynamic_shared_limits.try_emplace(kernel.address, usual).first->second;
    attributes->preferredShmemCarveout = cudaSharedmemCarveoutDefault;
  });
}

// A launch may use all the device's shared memory whether or not it has asked.
inline cudaError_t cudaFuncSetAttribute(weft_port::detail::KernelName kernel,
                                        cudaFuncAttribute attribute, int value) {
  using namespace weft_port::detail;
  return call([&] {
    const Device& device = current_device();
    require(kernel.address != nullptr, cudaErrorInvalidDeviceFunction);
    if (attribute == cudaFuncAttributePreferredSharedMemoryCarveout) return;
    require(attribute == cudaFuncAttributeMaxDynamicSharedMemorySize && value >= 0 &&
            static_cast<size_t>(value) <= device.shared_bytes());
    Runtime::get().dynamic_shared_limits[kernel.address] = value;
  });
}

// Preferences about caches, which CUDA too is free to pass over.
inline cudaError_t cudaFuncSetCacheConfig(weft_port::detail::KernelName, cudaFuncCache) {
  return weft_port::detail::accept_preference();
}
inline cudaError_t cudaDeviceSetCacheConfig(cudaFuncCache) {
  return weft_port::detail::accept_preference();
}
inline cudaError_t cudaDeviceSetSharedMemConfig(cudaSharedMemConfig) {
  return weft_port::detail::accept_preference();
}
inline cudaError_t cudaStreamSetAttribute(cudaStream_t, cudaStreamAttrID,
                                          const cudaStreamAttrValue*) {
  return weft_port::detail::accept_preference();
}
inline cudaError_t cudaCtxResetPersistingL2Cache() {
  return weft_port::detail::accept_preference();
}

inline cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks,
                                                                 weft_port::detail::KernelName,
                                                                 int threads, size_t shared_bytes) {
  using namespace weft_port::detail;
  return call([&] { output(blocks) = resident_blocks(current_device(), threads, shared_bytes); });
}

inline cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(
    int* blocks, weft_port::detail::KernelName kernel, int threads, size_t shared_bytes, unsigned) {
  return cudaOccupancyMaxActiveBlocksPerMultiprocessor(blocks, kernel, threads, shared_bytes);
}

// The largest block that keeps the most threads resident, and the grid that then fills the device.
template <class SharedBytes>
cudaError_t cudaOccupancyMaxPotentialBlockSizeVariableSMem(int* grid, int* block,
                                                           weft_port::detail::KernelName,
                                                           SharedBytes shared_bytes_for,
                                                           int limit = 0) {
  using namespace weft_port::detail;
  return call([&] {
    const Device& device = current_device();
    const auto most = static_cast<int>(device.most_threads());
    const int warp = device.warp_size();
    int resident = output(block) = 0;
    for (int threads = limit > 0 ? std::min(limit, most) : most; threads > 0;
         threads = (threads - 1) / warp * warp) {
      const int blocks = resident_blocks(device, threads, shared_bytes_for(threads));
      if (blocks * threads <= resident * *block) continue;
      resident = blocks;
      *block = threads;
    }
    output(grid) =
        resident * static_cast<int>(device.info<sycl::info::device::max_compute_units>());
  });
}

inline cudaError_t cudaOccupancyMaxPotentialBlockSize(int* grid, int* block,
                                                      weft_port::detail::KernelName kernel,
                                                      size_t shared_bytes = 0, int limit = 0) {
  return cudaOccupancyMaxPotentialBlockSizeVariableSMem(
      grid, block, kernel, [=](int) { return shared_bytes; }, limit);
}
