// Devices and their properties.
#pragma once

#include <algorithm>
#include <climits>

#include "../../common/properties.h"
#include "errors.h"

#define cudaGetDevice hipGetDevice
#define cudaSetDevice hipSetDevice
#define cudaGetDeviceCount hipGetDeviceCount
#define cudaGetDeviceFlags hipGetDeviceFlags
#define cudaSetDeviceFlags hipSetDeviceFlags
#define cudaDeviceSynchronize hipDeviceSynchronize
#define cudaDeviceReset hipDeviceReset
#define cudaDeviceCanAccessPeer hipDeviceCanAccessPeer
#define cudaDeviceEnablePeerAccess hipDeviceEnablePeerAccess
#define cudaDeviceDisablePeerAccess hipDeviceDisablePeerAccess
#define cudaDeviceLmemResizeToMax hipDeviceLmemResizeToMax
#define cudaDeviceMapHost hipDeviceMapHost
#define cudaDeviceBlockingSync hipDeviceScheduleBlockingSync
#define cudaDeviceScheduleAuto hipDeviceScheduleAuto
#define cudaDeviceScheduleBlockingSync hipDeviceScheduleBlockingSync
#define cudaDeviceScheduleSpin hipDeviceScheduleSpin
#define cudaDeviceScheduleYield hipDeviceScheduleYield
#define cudaLimit hipLimit_t
#define cudaLimitMallocHeapSize hipLimitMallocHeapSize
#define cudaLimitPrintfFifoSize hipLimitPrintfFifoSize
#define cudaDeviceGetLimit hipDeviceGetLimit

#if HIP_VERSION >= 50300000
#define cudaLimitStackSize hipLimitStackSize
#define cudaDeviceSetLimit hipDeviceSetLimit
#else
inline constexpr auto cudaLimitStackSize = static_cast<hipLimit_t>(0);
inline cudaError_t cudaDeviceSetLimit(cudaLimit, size_t) { return hipErrorUnsupportedLimit; }
#endif

// The warp's width and the compute capability are those that the kernels were built for.
inline cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int device) {
  if (properties == nullptr) return hipErrorInvalidValue;
  hipDeviceProp_t hip{};
  if (const hipError_t status = hipGetDeviceProperties(&hip, device)) return status;
  cudaDeviceProp& cuda = *properties = {};
#define WEFT_PORT_SAME(field) cuda.field = hip.field
  WEFT_PORT_SAME(multiProcessorCount);
  WEFT_PORT_SAME(clockRate);
  WEFT_PORT_SAME(memoryClockRate);
  WEFT_PORT_SAME(memoryBusWidth);
  WEFT_PORT_SAME(l2CacheSize);
  WEFT_PORT_SAME(totalGlobalMem);
  WEFT_PORT_SAME(totalConstMem);
  WEFT_PORT_SAME(memPitch);
  WEFT_PORT_SAME(sharedMemPerBlock);
  WEFT_PORT_SAME(regsPerBlock);
  WEFT_PORT_SAME(maxThreadsPerBlock);
  WEFT_PORT_SAME(maxThreadsPerMultiProcessor);
  WEFT_PORT_SAME(computeMode);
  WEFT_PORT_SAME(integrated);
  WEFT_PORT_SAME(canMapHostMemory);
  WEFT_PORT_SAME(managedMemory);
  WEFT_PORT_SAME(concurrentManagedAccess);
  WEFT_PORT_SAME(pageableMemoryAccess);
  WEFT_PORT_SAME(concurrentKernels);
  WEFT_PORT_SAME(kernelExecTimeoutEnabled);
  WEFT_PORT_SAME(ECCEnabled);
  WEFT_PORT_SAME(isMultiGpuBoard);
  WEFT_PORT_SAME(pciBusID);
  WEFT_PORT_SAME(pciDeviceID);
  WEFT_PORT_SAME(pciDomainID);
  WEFT_PORT_SAME(textureAlignment);
  WEFT_PORT_SAME(texturePitchAlignment);
#undef WEFT_PORT_SAME
  memcpy(cuda.name, hip.name, sizeof cuda.name);
  memcpy(cuda.maxThreadsDim, hip.maxThreadsDim, sizeof cuda.maxThreadsDim);
  memcpy(cuda.maxGridSize, hip.maxGridSize, sizeof cuda.maxGridSize);
  cuda.warpSize = WEFT_PORT_WARP_SIZE == 0 ? hip.warpSize : WEFT_PORT_WARP_SIZE;
  cuda.major = WEFT_PORT_CUDA_ARCH / 100;
  cuda.minor = WEFT_PORT_CUDA_ARCH / 10 % 10;
  cuda.sharedMemPerBlockOptin = hip.sharedMemPerBlock;
  cuda.sharedMemPerMultiprocessor = hip.maxSharedMemoryPerMultiProcessor;
  cuda.regsPerMultiprocessor = hip.regsPerBlock;
  cuda.maxBlocksPerMultiProcessor = hip.maxThreadsPerMultiProcessor / hip.warpSize;
  cuda.unifiedAddressing = cuda.hostRegisterSupported = cuda.streamPrioritiesSupported = 1;
  cuda.deviceOverlap = cuda.asyncEngineCount = 1;
  hipUUID uuid{};
  if (const hipError_t status = hipDeviceGetUuid(&uuid, device)) return status;
  memcpy(&cuda.uuid, &uuid, sizeof cuda.uuid);
  return hipDeviceGetAttribute(&cuda.memoryPoolsSupported, hipDeviceAttributeMemoryPoolsSupported,
                               device);
}

inline cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr attribute, int device) {
  if (value == nullptr) return hipErrorInvalidValue;
  cudaDeviceProp properties;
  if (const hipError_t status = cudaGetDeviceProperties(&properties, device)) return status;
  switch (attribute) {
#define WEFT_PORT_ATTRIBUTE(name, field)                                    \
  case name:                                                                \
    *value = static_cast<int>(std::min<size_t>(properties.field, INT_MAX)); \
    return hipSuccess;
    WEFT_PORT_ATTRIBUTES(WEFT_PORT_ATTRIBUTE)
#undef WEFT_PORT_ATTRIBUTE
  }
  return hipErrorInvalidValue;
}

namespace weft_port {

// As on SYCL, but here a device has one width, so this only tells whether `size` is that or 0.
inline cudaError_t use_warp_size(int size) {
  int device = 0;
  int own = 0;
  if (const hipError_t status = hipGetDevice(&device)) return status;
  if (const hipError_t status = cudaDeviceGetAttribute(&own, cudaDevAttrWarpSize, device)) {
    return status;
  }
  return size == 0 || size == own ? hipSuccess : hipErrorInvalidValue;
}

}  // namespace weft_port

// Every device has the same compute capability here, so only the memory is left to choose by.
inline cudaError_t cudaChooseDevice(int* device, const cudaDeviceProp* wanted) {
  if (wanted == nullptr) return hipErrorInvalidValue;
  hipDeviceProp_t hip{};
  hip.totalGlobalMem = wanted->totalGlobalMem;
  return hipChooseDevice(device, &hip);
}

// HIP's numbers would mean nothing to a program that compares them with CUDA's.
inline cudaError_t cudaRuntimeGetVersion(int* version) {
  if (version == nullptr) return hipErrorInvalidValue;
  *version = CUDART_VERSION;
  return hipSuccess;
}
inline cudaError_t cudaDriverGetVersion(int* version) { return cudaRuntimeGetVersion(version); }

// These are only signals to NVIDIA's profiler.
inline cudaError_t cudaProfilerStart() { return hipSuccess; }
inline cudaError_t cudaProfilerStop() { return hipSuccess; }
