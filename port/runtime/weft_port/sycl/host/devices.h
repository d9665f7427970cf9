// The runtime API: choosing, describing and resetting devices.
#pragma once

#include <climits>

#include "../../common/properties.h"
#include "launch.h"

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

namespace weft_port {

// Sets the width of the current device's later launches, or with 0 the one that it starts with.
// Only a native build can change it.
inline cudaError_t use_warp_size(int size) {
  return detail::call([&] { detail::current_device().use_warp_size(size); });
}

}  // namespace weft_port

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
