// Streams, events and callbacks.
#pragma once

#include "errors.h"

#define cudaStream_t hipStream_t
#define cudaStreamDefault hipStreamDefault
#define cudaStreamNonBlocking hipStreamNonBlocking
#define cudaStreamPerThread hipStreamPerThread
#define cudaStreamCreate hipStreamCreate
#define cudaStreamCreateWithFlags hipStreamCreateWithFlags
#define cudaStreamCreateWithPriority hipStreamCreateWithPriority
#define cudaStreamDestroy hipStreamDestroy
#define cudaStreamGetFlags hipStreamGetFlags
#define cudaStreamGetPriority hipStreamGetPriority
#define cudaStreamQuery hipStreamQuery
#define cudaStreamSynchronize hipStreamSynchronize
#define cudaStreamAddCallback hipStreamAddCallback
#define cudaStreamCallback_t hipStreamCallback_t
#define cudaHostFn_t hipHostFn_t
#define cudaDeviceGetStreamPriorityRange hipDeviceGetStreamPriorityRange

#define cudaEventBlockingSync hipEventBlockingSync
#define cudaEventCreateWithFlags hipEventCreateWithFlags
#define cudaEventDefault hipEventDefault
#define cudaEventDestroy hipEventDestroy
#define cudaEventDisableTiming hipEventDisableTiming
#define cudaEventElapsedTime hipEventElapsedTime
#define cudaEventQuery hipEventQuery
#define cudaEventRecord hipEventRecord
#define cudaEventSynchronize hipEventSynchronize
#define cudaEvent_t hipEvent_t

#ifdef hipStreamLegacy
#define cudaStreamLegacy hipStreamLegacy
#else
#define cudaStreamLegacy (static_cast<hipStream_t>(nullptr))
#endif

inline constexpr unsigned cudaEventRecordDefault = 0;
inline constexpr unsigned cudaEventWaitDefault = 0;

inline cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned flags = 0) {
  return hipStreamWaitEvent(stream, event, flags);
}

inline cudaError_t cudaEventRecordWithFlags(cudaEvent_t event, cudaStream_t stream = nullptr,
                                            unsigned flags = 0) {
  return flags == cudaEventRecordDefault ? hipEventRecord(event, stream) : hipErrorNotSupported;
}

inline cudaError_t cudaEventCreate(cudaEvent_t* event, unsigned flags = cudaEventDefault) {
  return hipEventCreateWithFlags(event, flags);
}

inline cudaError_t cudaLaunchHostFunc(cudaStream_t stream, cudaHostFn_t function, void* data) {
#if HIP_VERSION >= 50400000
  return hipLaunchHostFunc(stream, function, data);
#else
  // Older releases declare that function without having it.
  struct Call {
    cudaHostFn_t function;
    void* data;
  };
  const auto run = [](hipStream_t, hipError_t status, void* address) {
    const auto* call = static_cast<Call*>(address);
    if (status == hipSuccess) call->function(call->data);
    delete call;
  };
  auto* call = new Call{function, data};
  const hipError_t status = hipStreamAddCallback(stream, run, call, 0);
  if (status != hipSuccess) delete call;
  return status;
#endif
}
