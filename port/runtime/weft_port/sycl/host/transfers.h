// The runtime API: copying and filling memory, flat or pitched.
#pragma once

#include "memory.h"

enum cudaMemcpyKind {
  cudaMemcpyHostToHost,
  cudaMemcpyHostToDevice,
  cudaMemcpyDeviceToHost,
  cudaMemcpyDeviceToDevice,
  cudaMemcpyDefault,
};

// The arrays belong to textures, and must be null.
struct cudaMemcpy3DParms {
  void* srcArray;
  cudaPos srcPos;
  cudaPitchedPtr srcPtr;
  void* dstArray;
  cudaPos dstPos;
  cudaPitchedPtr dstPtr;
  cudaExtent extent;
  cudaMemcpyKind kind;
};

namespace weft_port::detail {

// A box of bytes inside pitched memory.
struct Box {
  Box(const cudaPitchedPtr& memory, cudaExtent extent, cudaPos at = {})
      : extent(extent), pitch(memory.pitch), plane(memory.pitch * memory.ysize) {
    start = static_cast<char*>(memory.ptr) + at.z * plane + at.y * pitch + at.x;
    if (is_empty()) return;
    require(memory.ptr != nullptr);
    require(at.x + extent.width <= pitch, cudaErrorInvalidPitchValue);
    require(extent.depth == 1 || at.y + extent.height <= memory.ysize);
    const auto* found = Runtime::get().find(start);
    is_pageable = found == nullptr && !is_variable(start);
    if (found == nullptr) return;
    const size_t span = (extent.depth - 1) * plane + (extent.height - 1) * pitch + extent.width;
    require(span <= found->second.bytes - (start - found->first));
  }
  Box(const void* start, size_t pitch, size_t width, size_t height)
      : Box({const_cast<void*>(start), pitch, width, height}, {width, height, 1}) {}
  Box(const void* start, size_t bytes) : Box(start, bytes, bytes, 1) {}

  bool is_empty() const { return extent.width == 0 || extent.height == 0 || extent.depth == 0; }
  bool is_flat() const {
    return (extent.height == 1 || pitch == extent.width) &&
           (extent.depth == 1 || plane == extent.width * extent.height);
  }
  size_t bytes() const { return extent.width * extent.height * extent.depth; }
  char* row(size_t index) const {
    return start + index / extent.height * plane + index % extent.height * pitch;
  }
  size_t rows() const { return is_empty() ? 0 : extent.height * extent.depth; }

  cudaExtent extent;
  size_t pitch;
  size_t plane;
  char* start;
  bool is_pageable = false;

 private:
  static bool is_variable(const void* address) {
    const sycl::context context = current_device().context();
    return sycl::get_pointer_type(address, context) != sycl::usm::alloc::unknown;
  }
};

// A SYCL command moves one run of bytes, so a pitched box takes one for each row.
template <class Record>
Command for_each_run(cudaGraphNodeType type, const Box& box, bool is_flat, const Record& record) {
  const size_t bytes = is_flat ? box.bytes() : box.extent.width;
  const size_t runs = is_flat ? std::min<size_t>(box.rows(), 1) : box.rows();
  return {type, runs, [=](sycl::handler& handler, size_t run) { record(handler, run, bytes); }};
}

inline Command copy_command(const Box& to, const Box& from, cudaMemcpyKind kind) {
  require(static_cast<unsigned>(kind) <= cudaMemcpyDefault, cudaErrorInvalidMemcpyDirection);
  return for_each_run(cudaGraphNodeTypeMemcpy, to, to.is_flat() && from.is_flat(),
                      [=](sycl::handler& handler, size_t run, size_t bytes) {
                        handler.memcpy(to.row(run), from.row(run), bytes);
                      });
}

template <class Element>
Command fill_command(const Box& box, Element value) {
  require(!box.is_pageable);
  return for_each_run(cudaGraphNodeTypeMemset, box, box.is_flat(),
                      [=](sycl::handler& handler, size_t run, size_t bytes) {
                        handler.fill(box.row(run), value, bytes / sizeof value);
                      });
}

inline std::pair<Box, Box> boxes_of(const cudaMemcpy3DParms* copy) {
  require(copy != nullptr && copy->srcArray == nullptr && copy->dstArray == nullptr);
  return {{copy->dstPtr, copy->extent, copy->dstPos}, {copy->srcPtr, copy->extent, copy->srcPos}};
}

// CUDA has done with pageable memory when even an asynchronous copy returns.
inline void queue_copy(const Box& to, const Box& from, cudaMemcpyKind kind, cudaStream_t stream) {
  submit(stream, copy_command(to, from, kind));
  if ((to.is_pageable || from.is_pageable) && !stream_of(stream).point.is_open()) wait_for(stream);
}

// The plain form of a function: its asynchronous form on the default stream, and a wait.
inline cudaError_t then_wait(cudaError_t status) {
  return status != cudaSuccess ? status : call([] { wait_for(nullptr); });
}

}  // namespace weft_port::detail

inline cudaError_t cudaMemcpy2DAsync(void* to, size_t to_pitch, const void* from, size_t from_pitch,
                                     size_t width, size_t height, cudaMemcpyKind kind,
                                     cudaStream_t stream = nullptr) {
  using namespace weft_port::detail;
  return call([&] {
    queue_copy({to, to_pitch, width, height}, {from, from_pitch, width, height}, kind, stream);
  });
}

inline cudaError_t cudaMemcpyAsync(void* to, const void* from, size_t bytes, cudaMemcpyKind kind,
                                   cudaStream_t stream = nullptr) {
  return cudaMemcpy2DAsync(to, bytes, from, bytes, bytes, 1, kind, stream);
}

inline cudaError_t cudaMemcpy3DAsync(const cudaMemcpy3DParms* copy, cudaStream_t stream = nullptr) {
  using namespace weft_port::detail;
  return call([&] {
    const auto [to, from] = boxes_of(copy);
    queue_copy(to, from, copy->kind, stream);
  });
}

inline cudaError_t cudaMemcpyPeerAsync(void* to, int, const void* from, int, size_t bytes,
                                       cudaStream_t stream = nullptr) {
  return cudaMemcpyAsync(to, from, bytes, cudaMemcpyDeviceToDevice, stream);
}

inline cudaError_t cudaMemcpy(void* to, const void* from, size_t bytes, cudaMemcpyKind kind) {
  return weft_port::detail::then_wait(cudaMemcpyAsync(to, from, bytes, kind));
}

inline cudaError_t cudaMemcpy2D(void* to, size_t to_pitch, const void* from, size_t from_pitch,
                                size_t width, size_t height, cudaMemcpyKind kind) {
  return weft_port::detail::then_wait(
      cudaMemcpy2DAsync(to, to_pitch, from, from_pitch, width, height, kind));
}

inline cudaError_t cudaMemcpy3D(const cudaMemcpy3DParms* copy) {
  return weft_port::detail::then_wait(cudaMemcpy3DAsync(copy));
}

inline cudaError_t cudaMemcpyPeer(void* to, int to_device, const void* from, int from_device,
                                  size_t bytes) {
  using namespace weft_port::detail;
  const cudaError_t status = call([&] {
    for (int device : {to_device, from_device}) Runtime::get().device(device).wait_for_all();
  });
  return status != cudaSuccess ? status : cudaMemcpy(to, from, bytes, cudaMemcpyDeviceToDevice);
}

inline cudaError_t cudaMemset3DAsync(cudaPitchedPtr memory, int value, cudaExtent extent,
                                     cudaStream_t stream = nullptr) {
  using namespace weft_port::detail;
  return call([&] { submit(stream, fill_command({memory, extent}, static_cast<uint8_t>(value))); });
}

inline cudaError_t cudaMemset2DAsync(void* start, size_t pitch, int value, size_t width,
                                     size_t height, cudaStream_t stream = nullptr) {
  return cudaMemset3DAsync({start, pitch, width, height}, value, {width, height, 1}, stream);
}

inline cudaError_t cudaMemsetAsync(void* start, int value, size_t bytes,
                                   cudaStream_t stream = nullptr) {
  return cudaMemset2DAsync(start, bytes, value, bytes, 1, stream);
}

inline cudaError_t cudaMemset(void* start, int value, size_t bytes) {
  return weft_port::detail::then_wait(cudaMemsetAsync(start, value, bytes));
}

inline cudaError_t cudaMemset2D(void* start, size_t pitch, int value, size_t width, size_t height) {
  return weft_port::detail::then_wait(cudaMemset2DAsync(start, pitch, value, width, height));
}

inline cudaError_t cudaMemset3D(cudaPitchedPtr memory, int value, cudaExtent extent) {
  return weft_port::detail::then_wait(cudaMemset3DAsync(memory, value, extent));
}
