// Launches by a call, attributes of kernels, and occupancy.
#pragma once

#include <utility>

#include "streams.h"

#include "../../common/launch_config.h"
#include "../../common/properties.h"

#define cudaFuncAttribute hipFuncAttribute
#define cudaFuncAttributeMaxDynamicSharedMemorySize hipFuncAttributeMaxDynamicSharedMemorySize
#define cudaFuncAttributePreferredSharedMemoryCarveout hipFuncAttributePreferredSharedMemoryCarveout

namespace weft_port::detail {

// A kernel, or its address.
struct KernelName {
  KernelName(const void* address) : address(address) {}
  template <class... Parameters>
  KernelName(void (*kernel)(Parameters...)) : address(reinterpret_cast<const void*>(kernel)) {}

  const void* address;
};

}  // namespace weft_port::detail

inline cudaError_t cudaLaunchKernel(weft_port::detail::KernelName kernel, dim3 grid, dim3 block,
                                    void** arguments, size_t shared_bytes = 0,
                                    cudaStream_t stream = nullptr) {
  return hipLaunchKernel(kernel.address, grid, block, arguments, shared_bytes, stream);
}

inline cudaError_t cudaLaunchKernelExC(const cudaLaunchConfig_t* config,
                                       weft_port::detail::KernelName kernel, void** arguments) {
  if (config == nullptr) return hipErrorInvalidValue;
  return cudaLaunchKernel(kernel, config->gridDim, config->blockDim, arguments,
                          config->dynamicSmemBytes, config->stream);
}

template <class... Parameters, class... Arguments>
cudaError_t cudaLaunchKernelEx(const cudaLaunchConfig_t* config, void (*kernel)(Parameters...),
                               Arguments&&... arguments) {
  return [&](Parameters... converted) {
    void* addresses[] = {static_cast<void*>(__builtin_addressof(converted))..., nullptr};
    return cudaLaunchKernelExC(config, kernel, addresses);
  }(std::forward<Arguments>(arguments)...);
}

inline cudaError_t cudaFuncGetAttributes(cudaFuncAttributes* attributes,
                                         weft_port::detail::KernelName kernel) {
  if (attributes == nullptr) return hipErrorInvalidValue;
  hipFuncAttributes hip{};
  if (const hipError_t status = hipFuncGetAttributes(&hip, kernel.address)) return status;
  *attributes = {.sharedSizeBytes = hip.sharedSizeBytes,
                 .constSizeBytes = hip.constSizeBytes,
                 .localSizeBytes = hip.localSizeBytes,
                 .maxThreadsPerBlock = hip.maxThreadsPerBlock,
                 .numRegs = hip.numRegs,
                 .ptxVersion = WEFT_PORT_CUDA_ARCH / 10,
                 .binaryVersion = WEFT_PORT_CUDA_ARCH / 10,
                 .cacheModeCA = hip.cacheModeCA,
                 .maxDynamicSharedSizeBytes = hip.maxDynamicSharedSizeBytes,
                 .preferredShmemCarveout = hip.preferredShmemCarveout};
  return hipSuccess;
}

inline cudaError_t cudaFuncSetAttribute(weft_port::detail::KernelName kernel,
                                        cudaFuncAttribute attribute, int value) {
  return hipFuncSetAttribute(kernel.address, attribute, value);
}

// Preferences about caches, which CUDA too is free to pass over.
inline cudaError_t cudaFuncSetCacheConfig(weft_port::detail::KernelName, cudaFuncCache) {
  return hipSuccess;
}
inline cudaError_t cudaDeviceSetCacheConfig(cudaFuncCache) { return hipSuccess; }
inline cudaError_t cudaDeviceSetSharedMemConfig(cudaSharedMemConfig) { return hipSuccess; }
inline cudaError_t cudaStreamSetAttribute(cudaStream_t, cudaStreamAttrID,
                                          const cudaStreamAttrValue*) {
  return hipSuccess;
}
inline cudaError_t cudaCtxResetPersistingL2Cache() { return hipSuccess; }

inline cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessor(
    int* blocks, weft_port::detail::KernelName kernel, int threads, size_t shared_bytes) {
  return hipOccupancyMaxActiveBlocksPerMultiprocessor(blocks, kernel.address, threads,
                                                      shared_bytes);
}

inline cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(
    int* blocks, weft_port::detail::KernelName kernel, int threads, size_t shared_bytes, unsigned) {
  return cudaOccupancyMaxActiveBlocksPerMultiprocessor(blocks, kernel, threads, shared_bytes);
}

inline cudaError_t cudaOccupancyMaxPotentialBlockSize(int* grid, int* block,
                                                      weft_port::detail::KernelName kernel,
                                                      size_t shared_bytes = 0,
                                                      int most_threads = 0) {
  return hipOccupancyMaxPotentialBlockSize(grid, block, kernel.address, shared_bytes, most_threads);
}
