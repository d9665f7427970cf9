// The runtime API: choosing, describing and resetting devices.
#pragma once

#include <climits>

#include "launch.h"

enum cudaComputeMode {
  cudaComputeModeDefault,
  cudaComputeModeExclusive,
  cudaComputeModeProhibited,
  cudaComputeModeExclusiveProcess,
};

struct CUuuid_st {
  char bytes[16];
};
using cudaUUID_t = CUuuid_st;

// What SYCL cannot tell, or the runtime does not offer, is 0.
struct cudaDeviceProp {
  char name[256];
  cudaUUID_t uuid;
  int major, minor;
  int warpSize, multiProcessorCount, clockRate, memoryClockRate, memoryBusWidth, l2CacheSize;
  size_t totalGlobalMem, totalConstMem, memPitch;
  size_t sharedMemPerBlock, sharedMemPerBlockOptin, sharedMemPerMultiprocessor;
  size_t reservedSharedMemPerBlock;
  int regsPerBlock, regsPerMultiprocessor;
  int maxThreadsPerBlock, maxThreadsPerMultiProcessor, maxBlocksPerMultiProcessor;
  int maxThreadsDim[3], maxGridSize[3];
  int computeMode, integrated, unifiedAddressing, canMapHostMemory, hostRegisterSupported;
  int managedMemory, concurrentManagedAccess, pageableMemoryAccess, hostNativeAtomicSupported;
  int concurrentKernels, deviceOverlap, asyncEngineCount, memoryPoolsSupported;
  int streamPrioritiesSupported, cooperativeLaunch, clusterLaunch, computePreemptionSupported;
  int kernelExecTimeoutEnabled, ECCEnabled, tccDriver, isMultiGpuBoard, multiGpuBoardGroupID;
  int globalL1CacheSupported, localL1CacheSupported;
  int persistingL2CacheMaxSize, accessPolicyMaxWindowSize;
  int pciBusID, pciDeviceID, pciDomainID;
  size_t textureAlignment, texturePitchAlignment, surfaceAlignment;
  int maxTexture1D, maxTexture2D[2], maxTexture3D[3];
  int maxTexture1DLayered[2], maxTexture2DLayered[3];
};

#define WEFT_PORT_ATTRIBUTES(X)                                              \
  X(cudaDevAttrMaxThreadsPerBlock, maxThreadsPerBlock)                       \
  X(cudaDevAttrMaxBlockDimX, maxThreadsDim[0])                               \
  X(cudaDevAttrMaxBlockDimY, maxThreadsDim[1])                               \
  X(cudaDevAttrMaxBlockDimZ, maxThreadsDim[2])                               \
  X(cudaDevAttrMaxGridDimX, maxGridSize[0])                                  \
  X(cudaDevAttrMaxGridDimY, maxGridSize[1])                                  \
  X(cudaDevAttrMaxGridDimZ, maxGridSize[2])                                  \
  X(cudaDevAttrMaxSharedMemoryPerBlock, sharedMemPerBlock)                   \
  X(cudaDevAttrMaxSharedMemoryPerBlockOptin, sharedMemPerBlockOptin)         \
  X(cudaDevAttrMaxSharedMemoryPerMultiprocessor, sharedMemPerMultiprocessor) \
  X(cudaDevAttrReservedSharedMemoryPerBlock, reservedSharedMemPerBlock)      \
  X(cudaDevAttrTotalConstantMemory, totalConstMem)                           \
  X(cudaDevAttrWarpSize, warpSize)                                           \
  X(cudaDevAttrMaxPitch, memPitch)                                           \
  X(cudaDevAttrMaxRegistersPerBlock, regsPerBlock)                           \
  X(cudaDevAttrMaxRegistersPerMultiprocessor, regsPerMultiprocessor)         \
  X(cudaDevAttrClockRate, clockRate)                                         \
  X(cudaDevAttrMemoryClockRate, memoryClockRate)                             \
  X(cudaDevAttrGlobalMemoryBusWidth, memoryBusWidth)                         \
  X(cudaDevAttrL2CacheSize, l2CacheSize)                                     \
  X(cudaDevAttrMaxPersistingL2CacheSize, persistingL2CacheMaxSize)           \
  X(cudaDevAttrMultiProcessorCount, multiProcessorCount)                     \
  X(cudaDevAttrMaxThreadsPerMultiProcessor, maxThreadsPerMultiProcessor)     \
  X(cudaDevAttrMaxBlocksPerMultiprocessor, maxBlocksPerMultiProcessor)       \
  X(cudaDevAttrComputeCapabilityMajor, major)                                \
  X(cudaDevAttrComputeCapabilityMinor, minor)                                \
  X(cudaDevAttrComputeMode, computeMode)                                     \
  X(cudaDevAttrIntegrated, integrated)                                       \
  X(cudaDevAttrUnifiedAddressing, unifiedAddressing)                         \
  X(cudaDevAttrCanMapHostMemory, canMapHostMemory)                           \
  X(cudaDevAttrHostRegisterSupported, hostRegisterSupported)                 \
  X(cudaDevAttrManagedMemory, managedMemory)                                 \
  X(cudaDevAttrConcurrentManagedAccess, concurrentManagedAccess)             \
  X(cudaDevAttrPageableMemoryAccess, pageableMemoryAccess)                   \
  X(cudaDevAttrHostNativeAtomicSupported, hostNativeAtomicSupported)         \
  X(cudaDevAttrConcurrentKernels, concurrentKernels)                         \
  X(cudaDevAttrGpuOverlap, deviceOverlap)                                    \
  X(cudaDevAttrAsyncEngineCount, asyncEngineCount)                           \
  X(cudaDevAttrMemoryPoolsSupported, memoryPoolsSupported)                   \
  X(cudaDevAttrStreamPrioritiesSupported, streamPrioritiesSupported)         \
  X(cudaDevAttrCooperativeLaunch, cooperativeLaunch)                         \
  X(cudaDevAttrClusterLaunch, clusterLaunch)                                 \
  X(cudaDevAttrKernelExecTimeout, kernelExecTimeoutEnabled)                  \
  X(cudaDevAttrEccEnabled, ECCEnabled)                                       \
  X(cudaDevAttrTextureAlignment, textureAlignment)                           \
  X(cudaDevAttrPciBusId, pciBusID)                                           \
  X(cudaDevAttrPciDeviceId, pciDeviceID)                                     \
  X(cudaDevAttrPciDomainId, pciDomainID)

enum cudaDeviceAttr {
#define WEFT_PORT_ATTRIBUTE(name, field) name,
  WEFT_PORT_ATTRIBUTES(WEFT_PORT_ATTRIBUTE)
#undef WEFT_PORT_ATTRIBUTE
};

enum cudaLimit {
  cudaLimitStackSize,
  cudaLimitPrintfFifoSize,
  cudaLimitMallocHeapSize,
  cudaLimitMaxL2FetchGranularity = 5,
  cudaLimitPersistingL2CacheSize,
};

inline constexpr int cudaCpuDeviceId = -1;
inline constexpr int cudaInvalidDeviceId = -2;

inline constexpr unsigned cudaDeviceScheduleAuto = 0;
inline constexpr unsigned cudaDeviceScheduleSpin = 1;
inline constexpr unsigned cudaDeviceScheduleYield = 2;
inline constexpr unsigned cudaDeviceScheduleBlockingSync = 4;
inline constexpr unsigned cudaDeviceBlockingSync = 4;
inline constexpr unsigned cudaDeviceMapHost = 8;
inline constexpr unsigned cudaDeviceLmemResizeToMax = 16;

namespace weft_port::detail {

inline constexpr size_t kDefaultSharedBytes = 48 << 10;
inline constexpr int kThreadsPerMultiprocessor = 2048;
inline constexpr int kBlocksPerMultiprocessor = 32;

inline cudaDeviceProp properties_of(const Device& device) {
  namespace info = sycl::info::device;
  const auto has = [&](sycl::aspect aspect) { return int{device.sycl_device().has(aspect)}; };
  const auto threads = static_cast<int>(device.most_threads());
  cudaDeviceProp p{};
  device.info<info::name>().copy(p.name, sizeof p.name - 1);
  p.major = WEFT_PORT_CUDA_ARCH / 100;
  p.minor = WEFT_PORT_CUDA_ARCH / 10 % 10;
  p.warpSize = device.warp_size();
  p.multiProcessorCount = static_cast<int>(device.info<info::max_compute_units>());
  p.clockRate = 1000 * std::max(1, static_cast<int>(device.info<info::max_clock_frequency>()));
  p.l2CacheSize = static_cast<int>(device.info<info::global_mem_cache_size>());
  p.totalGlobalMem = device.info<info::global_mem_size>();
  p.totalConstMem = 64 << 10;
  p.memPitch = INT_MAX;
  p.sharedMemPerBlock = std::min(kDefaultSharedBytes, device.shared_bytes());
  p.sharedMemPerBlockOptin = p.sharedMemPerMultiprocessor = device.shared_bytes();
  p.regsPerBlock = p.regsPerMultiprocessor = 64 << 10;
  p.maxThreadsPerBlock = p.maxThreadsDim[0] = p.maxThreadsDim[1] = threads;
  p.maxThreadsDim[2] = kMostThreadsZ;
  p.maxThreadsPerMultiProcessor = kThreadsPerMultiprocessor;
  p.maxBlocksPerMultiProcessor = kBlocksPerMultiprocessor;
  p.maxGridSize[0] = kMostBlocksX;
  p.maxGridSize[1] = p.maxGridSize[2] = kMostBlocksYZ;
  p.unifiedAddressing = p.hostRegisterSupported = p.memoryPoolsSupported = 1;
  p.concurrentKernels = p.deviceOverlap = p.asyncEngineCount = 1;
  p.canMapHostMemory = has(sycl::aspect::usm_host_allocations);
  p.managedMemory = has(sycl::aspect::usm_shared_allocations);
  p.concurrentManagedAccess = has(sycl::aspect::usm_atomic_shared_allocations);
  p.pageableMemoryAccess = has(sycl::aspect::usm_system_allocations);
  p.hostNativeAtomicSupported = has(sycl::aspect::usm_atomic_host_allocations);
  p.textureAlignment = p.texturePitchAlignment = p.surfaceAlignment = Device::kAlignment;
  return p;
}

inline int attribute_of(const cudaDeviceProp& properties, cudaDeviceAttr attribute) {
  switch (attribute) {
#define WEFT_PORT_ATTRIBUTE(name, field) \
  case name: return static_cast<int>(properties.field);
    WEFT_PORT_ATTRIBUTES(WEFT_PORT_ATTRIBUTE)
#undef WEFT_PORT_ATTRIBUTE
  }
  throw cudaErrorInvalidValue;
}

}  // namespace weft_port::detail

#undef WEFT_PORT_ATTRIBUTES

inline cudaError_t cudaGetDeviceCount(int* count) {
  using namespace weft_port::detail;
  return call([&] {
    output(count) = 0;
    *count = Runtime::get().device_count();
  });
}

inline cudaError_t cudaGetDevice(int* device) {
  using namespace weft_port::detail;
  return call([&] { output(device) = any_current_device().ordinal(); });
}

inline cudaError_t cudaSetDevice(int device) {
  using namespace weft_port::detail;
  return call([&] { Runtime::current_ordinal() = Runtime::get().device(device).ordinal(); });
}

inline cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int device) {
  using namespace weft_port::detail;
  return call([&] { output(properties) = properties_of(Runtime::get().device(device)); });
}

inline cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr attribute, int device) {
  using namespace weft_port::detail;
  return call([&] {
    output(value) = attribute_of(properties_of(Runtime::get().device(device)), attribute);
  });
}

// The devices are all of one kind.
inline cudaError_t cudaChooseDevice(int* device, const cudaDeviceProp*) {
  return cudaGetDevice(device);
}

inline cudaError_t cudaDeviceSynchronize() {
  using namespace weft_port::detail;
  return call([] { current_device().wait_for_all(); });
}

inline cudaError_t cudaDeviceReset() {
  using namespace weft_port::detail;
  return call([] {
    Device& device = any_current_device();
    device.reset();
    std::erase_if(Runtime::get().allocations,
                  [&](const auto& entry) { return entry.second.device == &device; });
    last_error() = cudaSuccess;
  });
}

// Flags and limits tune NVIDIA's driver. They are only remembered.
inline cudaError_t cudaSetDeviceFlags(unsigned flags) {
  using namespace weft_port::detail;
  return call([&] { current_device().flags = flags; });
}

inline cudaError_t cudaGetDeviceFlags(unsigned* flags) {
  using namespace weft_port::detail;
  return call([&] { output(flags) = current_device().flags | cudaDeviceMapHost; });
}

inline cudaError_t cudaDeviceSetLimit(cudaLimit limit, size_t value) {
  using namespace weft_port::detail;
  return call([&] { current_device().limits[limit] = value; });
}

inline cudaError_t cudaDeviceGetLimit(size_t* value, cudaLimit limit) {
  using namespace weft_port::detail;
  return call([&] {
    const bool is_console = limit == cudaLimitPrintfFifoSize;
    output(value) = is_console ? DeviceTables::kConsoleBytes : current_device().limits[limit];
  });
}

// Kernels cannot reach another device's memory, but copies can.
inline cudaError_t cudaDeviceCanAccessPeer(int* can, int device, int peer) {
  using namespace weft_port::detail;
  return call([&] {
    Runtime::get().device(device);
    Runtime::get().device(peer);
    output(can) = 0;
  });
}

inline cudaError_t cudaDeviceEnablePeerAccess(int, unsigned) {
  return weft_port::detail::call([] { throw cudaErrorPeerAccessUnsupported; });
}

inline cudaError_t cudaDeviceDisablePeerAccess(int) {
  return weft_port::detail::call([] { throw cudaErrorPeerAccessNotEnabled; });
}

inline cudaError_t cudaRuntimeGetVersion(int* version) {
  using namespace weft_port::detail;
  return call([&] { output(version) = CUDART_VERSION; });
}

inline cudaError_t cudaDriverGetVersion(int* version) { return cudaRuntimeGetVersion(version); }

// As in CUDA when no profiler is attached.
inline cudaError_t cudaProfilerStart() { return cudaSuccess; }
inline cudaError_t cudaProfilerStop() { return cudaSuccess; }
