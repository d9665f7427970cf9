// The runtime API's errors. Inside the runtime they are exceptions; `call` turns them into codes.
#pragma once

#include <cstdio>
#include <utility>

#include "../qualifiers.h"

#define WEFT_PORT_ERRORS(X)                                                                       \
  X(cudaSuccess, 0, "no error")                                                                   \
  X(cudaErrorInvalidValue, 1, "invalid argument")                                                 \
  X(cudaErrorMemoryAllocation, 2, "out of memory")                                                \
  X(cudaErrorInitializationError, 3, "the runtime could not start")                               \
  X(cudaErrorCudartUnloading, 4, "the runtime is shutting down")                                  \
  X(cudaErrorInvalidConfiguration, 9, "invalid configuration argument")                           \
  X(cudaErrorInvalidPitchValue, 12, "a pitch is less than the width")                             \
  X(cudaErrorInvalidSymbol, 13, "not a device variable")                                          \
  X(cudaErrorInvalidHostPointer, 16, "not a host pointer")                                        \
  X(cudaErrorInvalidDevicePointer, 17, "not a device pointer")                                    \
  X(cudaErrorInvalidMemcpyDirection, 21, "not a direction for a copy")                            \
  X(cudaErrorInsufficientDriver, 35, "the driver is too old")                                     \
  X(cudaErrorDevicesUnavailable, 46, "the devices are busy")                                      \
  X(cudaErrorMissingConfiguration, 52, "a kernel was called without a launch configuration")      \
  X(cudaErrorInvalidDeviceFunction, 98, "not a kernel, or not passed through kernel_address")     \
  X(cudaErrorNoDevice, 100, "no SYCL device was found; `sycl-ls` lists those that have a driver") \
  X(cudaErrorInvalidDevice, 101, "invalid device ordinal")                                        \
  X(cudaErrorUnsupportedLimit, 215, "the device has no such limit")                               \
  X(cudaErrorNoKernelImageForDevice, 209, "the kernel could not be built for the device")         \
  X(cudaErrorPeerAccessUnsupported, 217, "the devices cannot reach each other's memory")          \
  X(cudaErrorInvalidResourceHandle, 400, "invalid resource handle")                               \
  X(cudaErrorIllegalState, 401, "the operation is not allowed in this state")                     \
  X(cudaErrorNotReady, 600, "device not ready")                                                   \
  X(cudaErrorIllegalAddress, 700, "a kernel used an illegal address")                             \
  X(cudaErrorLaunchOutOfResources, 701, "the launch needs more resources than the device has")    \
  X(cudaErrorLaunchTimeout, 702, "the launch took too long")                                      \
  X(cudaErrorPeerAccessAlreadyEnabled, 704, "peer access is on already")                          \
  X(cudaErrorPeerAccessNotEnabled, 705, "peer access is off")                                     \
  X(cudaErrorSetOnActiveProcess, 708, "the device is in use already")                             \
  X(cudaErrorAssert, 710, "device-side assert triggered")                                         \
  X(cudaErrorHostMemoryAlreadyRegistered, 712, "the memory is registered already")                \
  X(cudaErrorHostMemoryNotRegistered, 713, "the memory is not registered")                        \
  X(cudaErrorMisalignedAddress, 716, "a kernel used a misaligned address")                        \
  X(cudaErrorLaunchFailure, 719, "unspecified launch failure")                                    \
  X(cudaErrorNotPermitted, 800, "operation not permitted")                                        \
  X(cudaErrorNotSupported, 801, "operation not supported")                                        \
  X(cudaErrorStreamCaptureUnsupported, 900, "the operation cannot be captured")                   \
  X(cudaErrorStreamCaptureInvalidated, 901, "an earlier error spoiled the capture")               \
  X(cudaErrorStreamCaptureMerge, 902, "the operation would merge two captures")                   \
  X(cudaErrorStreamCaptureUnmatched, 903, "the capture began in another stream")                  \
  X(cudaErrorStreamCaptureUnjoined, 904, "a stream of the capture was not joined")                \
  X(cudaErrorStreamCaptureIsolation, 905, "a capture cannot wait for work outside it")            \
  X(cudaErrorCapturedEvent, 907, "the event was last recorded in a capture")                      \
  X(cudaErrorGraphExecUpdateFailure, 910, "the graph's shape has changed")                        \
  X(cudaErrorUnknown, 999, "unknown error")

enum cudaError {
#define WEFT_PORT_ERROR(name, code, text) name = code,
  WEFT_PORT_ERRORS(WEFT_PORT_ERROR)
#undef WEFT_PORT_ERROR
};
using cudaError_t = cudaError;

namespace weft_port::detail {

struct ErrorText {
  const char* name;
  const char* meaning;
};

inline ErrorText describe(cudaError_t error) {
  switch (error) {
#define WEFT_PORT_ERROR(name, code, text) \
  case name: return {#name, text};
    WEFT_PORT_ERRORS(WEFT_PORT_ERROR)
#undef WEFT_PORT_ERROR
  }
  return {"unrecognized error code", "unrecognized error code"};
}

inline void require(bool condition, cudaError_t error = cudaErrorInvalidValue) {
  if (!condition) throw error;
}

// Where a function's result goes.
template <class T>
T& output(T* pointer) {
  require(pointer != nullptr);
  return *pointer;
}

inline cudaError_t& last_error() {
  thread_local cudaError_t error = cudaSuccess;
  return error;
}

// A code cannot carry SYCL's explanation, so that is printed.
inline cudaError_t error_for(const sycl::exception& exception) {
  if (exception.code() == sycl::errc::memory_allocation) return cudaErrorMemoryAllocation;
  std::fprintf(stderr, "weft-port: SYCL reports: %s\n", exception.what());
  if (exception.code() == sycl::errc::nd_range) return cudaErrorLaunchOutOfResources;
  const bool is_unbuilt =
      exception.code() == sycl::errc::build || exception.code() == sycl::errc::kernel_not_supported;
  return is_unbuilt ? cudaErrorNoKernelImageForDevice : cudaErrorUnknown;
}

}  // namespace weft_port::detail

#undef WEFT_PORT_ERRORS

inline const char* cudaGetErrorName(cudaError_t error) {
  return weft_port::detail::describe(error).name;
}
inline const char* cudaGetErrorString(cudaError_t error) {
  return weft_port::detail::describe(error).meaning;
}
