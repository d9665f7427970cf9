// Allocation, copies and fills.
#pragma once

#include "../../common/memory_types.h"
#include "streams.h"

#define cudaMalloc hipMalloc
#define cudaMallocManaged hipMallocManaged
#define cudaMallocAsync hipMallocAsync
#define cudaMalloc3D hipMalloc3D
#define cudaFree hipFree
#define cudaFreeAsync hipFreeAsync
#define cudaFreeHost hipHostFree
#define cudaMemGetInfo hipMemGetInfo
#define cudaHostRegister hipHostRegister
#define cudaHostUnregister hipHostUnregister
#define cudaHostRegisterDefault hipHostRegisterDefault
#define cudaHostRegisterMapped hipHostRegisterMapped
#define cudaHostRegisterPortable hipHostRegisterPortable
#define cudaHostAllocDefault hipHostMallocDefault
#define cudaHostAllocMapped hipHostMallocMapped
#define cudaHostAllocPortable hipHostMallocPortable
#define cudaHostAllocWriteCombined hipHostMallocWriteCombined
#define cudaDeviceGetDefaultMemPool hipDeviceGetDefaultMemPool
#define cudaDeviceGetMemPool hipDeviceGetMemPool
#define cudaMallocFromPoolAsync hipMallocFromPoolAsync
#define cudaMemPoolDestroy hipMemPoolDestroy
#define cudaMemPoolAttr hipMemPoolAttr
#define cudaMemPoolAttrReleaseThreshold hipMemPoolAttrReleaseThreshold
#define cudaMemPoolReuseAllowInternalDependencies hipMemPoolReuseAllowInternalDependencies
#define cudaMemPoolReuseAllowOpportunistic hipMemPoolReuseAllowOpportunistic
#define cudaMemPoolReuseFollowEventDependencies hipMemPoolReuseFollowEventDependencies
#define cudaMemPoolSetAttribute hipMemPoolSetAttribute
#define cudaMemPoolTrimTo hipMemPoolTrimTo
#define cudaMemPool_t hipMemPool_t

#define cudaGetSymbolAddress hipGetSymbolAddress
#define cudaGetSymbolSize hipGetSymbolSize
#define cudaMemcpy hipMemcpy
#define cudaMemcpy2D hipMemcpy2D
#define cudaMemcpy2DAsync hipMemcpy2DAsync
#define cudaMemcpy3D hipMemcpy3D
#define cudaMemcpy3DAsync hipMemcpy3DAsync
#define cudaMemcpy3DParms hipMemcpy3DParms
#define cudaMemcpyAsync hipMemcpyAsync
#define cudaMemcpyDefault hipMemcpyDefault
#define cudaMemcpyDeviceToDevice hipMemcpyDeviceToDevice
#define cudaMemcpyDeviceToHost hipMemcpyDeviceToHost
#define cudaMemcpyFromSymbol hipMemcpyFromSymbol
#define cudaMemcpyFromSymbolAsync hipMemcpyFromSymbolAsync
#define cudaMemcpyHostToDevice hipMemcpyHostToDevice
#define cudaMemcpyHostToHost hipMemcpyHostToHost
#define cudaMemcpyKind hipMemcpyKind
#define cudaMemcpyPeer hipMemcpyPeer
#define cudaMemcpyPeerAsync hipMemcpyPeerAsync
#define cudaMemcpyToSymbol hipMemcpyToSymbol
#define cudaMemcpyToSymbolAsync hipMemcpyToSymbolAsync
#define cudaMemset hipMemset
#define cudaMemset2D hipMemset2D
#define cudaMemset2DAsync hipMemset2DAsync
#define cudaMemset3D hipMemset3D
#define cudaMemset3DAsync hipMemset3DAsync
#define cudaMemsetAsync hipMemsetAsync
#define cudaExtent hipExtent
#define cudaPitchedPtr hipPitchedPtr
#define cudaPos hipPos
#define make_cudaExtent make_hipExtent
#define make_cudaPitchedPtr make_hipPitchedPtr
#define make_cudaPos make_hipPos

#define cudaCpuDeviceId hipCpuDeviceId
#define cudaInvalidDeviceId hipInvalidDeviceId
#define cudaMemoryAdvise hipMemoryAdvise
#define cudaStreamAttachMemAsync hipStreamAttachMemAsync
#define cudaMemAdviseSetAccessedBy hipMemAdviseSetAccessedBy
#define cudaMemAdviseSetPreferredLocation hipMemAdviseSetPreferredLocation
#define cudaMemAdviseSetReadMostly hipMemAdviseSetReadMostly
#define cudaMemAdviseUnsetAccessedBy hipMemAdviseUnsetAccessedBy
#define cudaMemAdviseUnsetPreferredLocation hipMemAdviseUnsetPreferredLocation
#define cudaMemAdviseUnsetReadMostly hipMemAdviseUnsetReadMostly
#define cudaMemAttachGlobal hipMemAttachGlobal
#define cudaMemAttachHost hipMemAttachHost
#define cudaMemAttachSingle hipMemAttachSingle

template <class T>
cudaError_t cudaHostAlloc(T** pointer, size_t bytes, unsigned flags) {
  return hipHostMalloc(reinterpret_cast<void**>(pointer), bytes, flags);
}
template <class T>
cudaError_t cudaMallocHost(T** pointer, size_t bytes, unsigned flags = cudaHostAllocDefault) {
  return cudaHostAlloc(pointer, bytes, flags);
}
template <class T>
cudaError_t cudaMallocPitch(T** pointer, size_t* pitch, size_t width, size_t height) {
  return hipMallocPitch(reinterpret_cast<void**>(pointer), pitch, width, height);
}
template <class T>
cudaError_t cudaHostGetDevicePointer(T** on_device, void* on_host, unsigned flags) {
  return hipHostGetDevicePointer(reinterpret_cast<void**>(on_device), on_host, flags);
}

namespace weft_port::detail {

inline int device_of(cudaMemLocation location) {
  return location.type == cudaMemLocationTypeHost ? hipCpuDeviceId : location.id;
}

inline hipMemPoolProps to_hip(const cudaMemPoolProps& cuda) {
  hipMemPoolProps hip{};
  hip.allocType = static_cast<hipMemAllocationType>(cuda.allocType);
  hip.location = {static_cast<hipMemLocationType>(cuda.location.type), cuda.location.id};
  return hip;
}

}  // namespace weft_port::detail

inline cudaError_t cudaMemPoolCreate(cudaMemPool_t* pool, const cudaMemPoolProps* properties) {
  if (properties == nullptr) return hipErrorInvalidValue;
  const hipMemPoolProps hip = weft_port::detail::to_hip(*properties);
  return hipMemPoolCreate(pool, &hip);
}

// Each has CUDA 12's form and CUDA 13's.
inline cudaError_t cudaMemPrefetchAsync(const void* pointer, size_t bytes, int device,
                                        cudaStream_t stream = nullptr) {
  return hipMemPrefetchAsync(pointer, bytes, device, stream);
}
inline cudaError_t cudaMemPrefetchAsync(const void* pointer, size_t bytes, cudaMemLocation location,
                                        unsigned, cudaStream_t stream = nullptr) {
  return hipMemPrefetchAsync(pointer, bytes, weft_port::detail::device_of(location), stream);
}
inline cudaError_t cudaMemAdvise(const void* pointer, size_t bytes, cudaMemoryAdvise advice,
                                 int device) {
  return hipMemAdvise(pointer, bytes, advice, device);
}
inline cudaError_t cudaMemAdvise(const void* pointer, size_t bytes, cudaMemoryAdvise advice,
                                 cudaMemLocation location) {
  return hipMemAdvise(pointer, bytes, advice, weft_port::detail::device_of(location));
}

inline cudaError_t cudaPointerGetAttributes(cudaPointerAttributes* attributes,
                                            const void* pointer) {
  if (attributes == nullptr) return hipErrorInvalidValue;
  *attributes = {cudaMemoryTypeUnregistered, hipInvalidDeviceId, nullptr,
                 const_cast<void*>(pointer)};
  hipPointerAttribute_t hip{};
  const hipError_t status = hipPointerGetAttributes(&hip, pointer);
#if HIP_VERSION_MAJOR >= 6
  const hipMemoryType type = hip.type;
  if (type == hipMemoryTypeUnregistered) return status;
#else
  const hipMemoryType type = hip.memoryType;
  if (status == hipErrorInvalidValue) {  // Ordinary host memory, which is no error in CUDA.
    (void)hipGetLastError();
    return hipSuccess;
  }
#endif
  const auto unmanaged = type == hipMemoryTypeHost ? cudaMemoryTypeHost : cudaMemoryTypeDevice;
  *attributes = {hip.isManaged ? cudaMemoryTypeManaged : unmanaged, hip.device, hip.devicePointer,
                 hip.hostPointer};
  return status;
}
