// The runtime API: events, which order streams and measure time.
#pragma once

#include "runtime.h"

inline constexpr unsigned cudaEventDefault = 0;
inline constexpr unsigned cudaEventBlockingSync = 1;
inline constexpr unsigned cudaEventDisableTiming = 2;
inline constexpr unsigned cudaEventRecordDefault = 0;
inline constexpr unsigned cudaEventWaitDefault = 0;

namespace weft_port::detail {

inline CUevent_st& event_of(cudaEvent_t handle) {
  current_device();
  require(Runtime::get().events.contains(handle), cudaErrorInvalidResourceHandle);
  return *handle;
}

// For the host, which cannot wait for what is only being captured.
inline CUevent_st& uncaptured_event(cudaEvent_t handle) {
  CUevent_st& event = event_of(handle);
  require(!event.point.is_open(), cudaErrorCapturedEvent);
  return event;
}

// The smallest command that every SYCL device gives a time for.
inline Command marker(Device& device) {
  unsigned char* unused = &device.tables()->marker;
  return {cudaGraphNodeTypeEmpty, 1,
          [=](sycl::handler& handler, size_t) { handler.memset(unused, 0, 1); }};
}

// A stream that waits for a captured event joins its capture.
inline void join_capture(CapturePoint& point, const CapturePoint& awaited) {
  if (!point.is_open()) point = {awaited.capture, {}};
  require(point.capture == awaited.capture, cudaErrorStreamCaptureMerge);
  for (cudaGraphNode_t node : awaited.last) {
    if (std::ranges::count(point.last, node) == 0) point.last.push_back(node);
  }
}

}  // namespace weft_port::detail

inline cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned flags) {
  using namespace weft_port::detail;
  return call([&] {
    require(event != nullptr && flags <= (cudaEventBlockingSync | cudaEventDisableTiming));
    Device& device = current_device();
    *event = new CUevent_st{flags, &device};
    Runtime::get().events.insert(*event);
  });
}

inline cudaError_t cudaEventCreate(cudaEvent_t* event, unsigned flags = cudaEventDefault) {
  return cudaEventCreateWithFlags(event, flags);
}

inline cudaError_t cudaEventDestroy(cudaEvent_t event) {
  using namespace weft_port::detail;
  return call([&] {
    require(Runtime::get().events.erase(event) == 1, cudaErrorInvalidResourceHandle);
    delete event;
  });
}

inline cudaError_t cudaEventRecord(cudaEvent_t handle, cudaStream_t stream_handle = nullptr) {
  using namespace weft_port::detail;
  return call([&] {
    CUevent_st& event = event_of(handle);
    CUstream_st& stream = stream_of(stream_handle);
    require(event.device == stream.device, cudaErrorInvalidResourceHandle);
    event.point = stream.point;
    event.recorded.reset();
    if (stream.point.is_open()) return;
    stream.device->submit(stream, marker(*stream.device));
    event.recorded = stream.last;
  });
}

inline cudaError_t cudaEventRecordWithFlags(cudaEvent_t event, cudaStream_t stream = nullptr,
                                            unsigned flags = cudaEventRecordDefault) {
  if (flags == cudaEventRecordDefault) return cudaEventRecord(event, stream);
  return weft_port::detail::call([] { throw cudaErrorNotSupported; });
}

inline cudaError_t cudaEventSynchronize(cudaEvent_t handle) {
  using namespace weft_port::detail;
  return call([&] {
    const CUevent_st& event = uncaptured_event(handle);
    if (event.recorded) event.device->wait({*event.recorded});
  });
}

inline cudaError_t cudaEventQuery(cudaEvent_t handle) {
  using namespace weft_port::detail;
  return call([&] {
    const CUevent_st& event = uncaptured_event(handle);
    if (!event.recorded) return;
    require(is_complete(*event.recorded), cudaErrorNotReady);
    event.device->wait({*event.recorded});
  });
}

inline cudaError_t cudaEventElapsedTime(float* milliseconds, cudaEvent_t start, cudaEvent_t end) {
  using namespace weft_port::detail;
  const auto nanoseconds_at = [](cudaEvent_t handle) {
    const CUevent_st& event = uncaptured_event(handle);
    require(event.recorded && (event.flags & cudaEventDisableTiming) == 0,
            cudaErrorInvalidResourceHandle);
    require(is_complete(*event.recorded), cudaErrorNotReady);
    return static_cast<int64_t>(
        event.recorded->get_profiling_info<sycl::info::event_profiling::command_end>());
  };
  return call([&] {
    output(milliseconds) = static_cast<float>(nanoseconds_at(end) - nanoseconds_at(start)) / 1e6f;
  });
}

inline cudaError_t cudaStreamWaitEvent(cudaStream_t stream_handle, cudaEvent_t handle,
                                       unsigned flags = cudaEventWaitDefault) {
  using namespace weft_port::detail;
  return call([&] {
    require(flags == cudaEventWaitDefault, cudaErrorNotSupported);
    const CUevent_st& event = event_of(handle);
    CUstream_st& stream = stream_of(stream_handle);
    if (event.point.is_open()) return join_capture(stream.point, event.point);
    if (!event.recorded) return;
    require(!stream.point.is_open(), cudaErrorStreamCaptureIsolation);
    stream.awaited.push_back(*event.recorded);
    stream.device->note_work(stream);
  });
}
