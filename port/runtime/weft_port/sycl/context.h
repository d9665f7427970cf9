// What a device function can reach without a parameter: its work-item, its block's shared memory,
// and the tables that the host keeps on the device.
#pragma once

#include <cstddef>
#include <cstdint>

#include "qualifiers.h"

namespace weft_port::detail {

struct VariableSlot {
  uint64_t key;  // 0 if the slot is free.
  void* address;
};

enum class Fault : uint32_t { None, Assert, Trap };

// One for each device, in its memory.
struct DeviceTables {
  static constexpr uint32_t kVariableSlots = 4096;
  static constexpr uint32_t kConsoleBytes = 4 << 20;

  struct Status {
    uint32_t console_used;
    Fault fault;
  };

  Status status;
  volatile uint32_t* has_news;  // In host memory: set when `status` is worth reading.
  uint64_t clock;
  bool is_cpu;
  unsigned char marker;  // Recording an event writes it.
  VariableSlot variables[kVariableSlots];
  unsigned char console[kConsoleBytes];
};

// Every thread of a block writes the same values here as it starts, so no barrier is needed.
struct BlockContext {
  DeviceTables* tables;
  unsigned char* dynamic_shared;
  uint32_t dynamic_bytes;
};

inline BlockContext& block_context() {
  sycl::ext::oneapi::experimental::work_group_static<BlockContext> context;
  return *&context;
}

// A work-group is flat, since sub-groups do not span the rows of one that is not. The range's
// groups are CUDA's grid, and its offset, which nothing else uses, carries the block's shape.
inline sycl::nd_item<3> work_item() { return sycl::ext::oneapi::this_work_item::get_nd_item<3>(); }

inline constexpr size_t kDynamicSharedAlignment = 1024;

template <size_t Size, size_t Alignment>
struct alignas(Alignment) Bytes {
  unsigned char bytes[Size];
};

inline unsigned char* aligned_up(unsigned char* address, size_t alignment) {
  return address + -reinterpret_cast<uintptr_t>(address) % alignment;
}

// Each place that calls this passes a lambda, whose type gives it storage of its own.
template <class T, size_t Alignment, class Place>
T& static_shared(Place) {
  constexpr size_t kAlignment = Alignment > alignof(T) ? Alignment : alignof(T);
  constexpr size_t kGranted = kAlignment < 128 ? kAlignment : 128;  // The CPU device's most.
  using Storage = Bytes<sizeof(T) + kAlignment - kGranted, kGranted>;
  sycl::ext::oneapi::experimental::work_group_static<Storage> storage;
  return *reinterpret_cast<T*>(
      aligned_up((&storage)->bytes, kAlignment == kGranted ? 1 : kAlignment));
}

// FNV-1a, never 0.
constexpr uint64_t hash(const char* text, uint64_t state = 0xcbf29ce484222325) {
  for (; *text != 0; ++text) state = (state ^ static_cast<unsigned char>(*text)) * 0x100000001b3;
  return state | uint64_t{1} << 63;
}

}  // namespace weft_port::detail

namespace weft_port {

// `extern __shared__ T name[]`.
template <class T>
T* dynamic_shared() {
  return reinterpret_cast<T*>(detail::block_context().dynamic_shared);
}

}  // namespace weft_port

// A reference to a `__shared__` variable of the given type. Kernels often read their arrays as
// 16-byte vectors, which nvcc's layout happens to allow.
#define WEFT_SHARED(...) WEFT_SHARED_ALIGNED(16, __VA_ARGS__)
#define WEFT_SHARED_ALIGNED(alignment, ...) \
  ::weft_port::detail::static_shared<__VA_ARGS__, (alignment)>([] {})

// Tells apart static kernels and variables that have the same name in different files.
#define WEFT_PORT_UNIT ::weft_port::detail::hash(__BASE_FILE__)
