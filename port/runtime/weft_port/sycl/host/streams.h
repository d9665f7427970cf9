// The runtime API: streams and callbacks. Each stream is an in-order queue.
#pragma once

#include "runtime.h"

using cudaHostFn_t = void (*)(void* data);
using cudaStreamCallback_t = void (*)(cudaStream_t stream, cudaError_t status, void* data);

namespace weft_port::detail {

template <class Function>
Command host_command(const Function& function) {
  return {cudaGraphNodeTypeHost, 1,
          [=](sycl::handler& handler, size_t) { handler.host_task(function); }};
}

}  // namespace weft_port::detail

// All streams have one priority, as on a GPU without priorities.
inline cudaError_t cudaDeviceGetStreamPriorityRange(int* least, int* greatest) {
  if (least != nullptr) *least = 0;
  if (greatest != nullptr) *greatest = 0;
  return cudaSuccess;
}

inline cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned flags) {
  using namespace weft_port::detail;
  return call([&] {
    require(stream != nullptr && flags <= cudaStreamNonBlocking);
    *stream = current_device().make_stream(flags);
  });
}

inline cudaError_t cudaStreamCreate(cudaStream_t* stream) {
  return cudaStreamCreateWithFlags(stream, cudaStreamDefault);
}

inline cudaError_t cudaStreamCreateWithPriority(cudaStream_t* stream, unsigned flags, int) {
  return cudaStreamCreateWithFlags(stream, flags);
}

inline cudaError_t cudaStreamGetFlags(cudaStream_t stream, unsigned* flags) {
  using namespace weft_port::detail;
  return call([&] { output(flags) = stream_of(stream).flags; });
}

inline cudaError_t cudaStreamGetPriority(cudaStream_t stream, int* priority) {
  using namespace weft_port::detail;
  return call([&] {
    stream_of(stream);
    output(priority) = 0;
  });
}

inline cudaError_t cudaStreamGetDevice(cudaStream_t stream, int* device) {
  using namespace weft_port::detail;
  return call([&] { output(device) = stream_of(stream).device->ordinal(); });
}

// Returns at once. The stream's work goes on.
inline cudaError_t cudaStreamDestroy(cudaStream_t stream) {
  using namespace weft_port::detail;
  return call([&] {
    require(Runtime::get().is_stream(stream), cudaErrorInvalidResourceHandle);
    stream->is_destroyed = true;
  });
}

inline cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
  return weft_port::detail::call([&] { weft_port::detail::wait_for(stream); });
}

inline cudaError_t cudaStreamQuery(cudaStream_t stream) {
  using namespace weft_port::detail;
  return call([&] {
    require(std::ranges::all_of(pending_in(stream_of(stream)), is_complete), cudaErrorNotReady);
    wait_for(stream);
  });
}

inline cudaError_t cudaLaunchHostFunc(cudaStream_t stream, cudaHostFn_t function, void* data) {
  using namespace weft_port::detail;
  return call([&] {
    require(function != nullptr);
    submit(stream, host_command([=] { function(data); }));
  });
}

inline cudaError_t cudaStreamAddCallback(cudaStream_t stream, cudaStreamCallback_t callback,
                                         void* data, unsigned flags) {
  using namespace weft_port::detail;
  return call([&] {
    require(callback != nullptr && flags == 0);
    submit(stream, host_command([=] { callback(stream, cudaSuccess, data); }));
  });
}
