// A thread's place in its block and grid, and its clock.
#pragma once

#include "../../common/vector_types.h"
#include "../primitives.h"

namespace weft_port::detail {

// Axis 0 is x, which is SYCL's last dimension.
struct BlockShape {
  static unsigned along(int axis) {
#ifdef WEFT_PORT_DEVICE_PASS
    return static_cast<unsigned>(__spirv::initGlobalOffset<3, sycl::id<3>>()[2 - axis]);
#else
    return axis;
#endif
  }
};

struct ThreadIndex {
  // Exact up to 1,024 threads, and the division that remains is the same for all lanes.
  static unsigned divide(unsigned thread, unsigned by) {
    return thread * (((1u << 20) + by - 1) / by) >> 20;
  }
  static unsigned along(int axis) {
    const auto thread = static_cast<unsigned>(work_item().get_local_id(2));
    const unsigned row = divide(thread, BlockShape::along(0));
    if (axis == 0) return thread - row * BlockShape::along(0);
    const unsigned plane = divide(row, BlockShape::along(1));
    return axis == 1 ? row - plane * BlockShape::along(1) : plane;
  }
};

struct GridShape {
  static unsigned along(int axis) {
    return static_cast<unsigned>(work_item().get_group_range(2 - axis));
  }
};

struct BlockIndex {
  static unsigned along(int axis) { return static_cast<unsigned>(work_item().get_group(2 - axis)); }
};

// Properties make `threadIdx.x` a plain unsigned. Macros would break variables named `blockDim`.
template <class Source>
struct Coordinates {
  __declspec(property(get = get_x)) unsigned x;
  __declspec(property(get = get_y)) unsigned y;
  __declspec(property(get = get_z)) unsigned z;

  static unsigned get_x() { return Source::along(0); }
  static unsigned get_y() { return Source::along(1); }
  static unsigned get_z() { return Source::along(2); }

  operator uint3() const { return {get_x(), get_y(), get_z()}; }
  operator dim3() const { return {get_x(), get_y(), get_z()}; }
};

struct WarpSize {
  operator int() const { return warp_size(); }
};

}  // namespace weft_port::detail

inline constexpr weft_port::detail::Coordinates<weft_port::detail::ThreadIndex> threadIdx;
inline constexpr weft_port::detail::Coordinates<weft_port::detail::BlockIndex> blockIdx;
inline constexpr weft_port::detail::Coordinates<weft_port::detail::BlockShape> blockDim;
inline constexpr weft_port::detail::Coordinates<weft_port::detail::GridShape> gridDim;

#if WEFT_PORT_WARP_SIZE == 0
inline constexpr weft_port::detail::WarpSize warpSize;
#else
inline constexpr int warpSize = WEFT_PORT_WARP_SIZE;
#endif

inline void __trap() { weft_port::trap(); }
inline void __nanosleep(unsigned) {}  // CUDA allows a sleep of no time at all.

// Kernels never overlap the one before them in a stream.
inline void cudaGridDependencySynchronize() {}
inline void cudaTriggerProgrammaticLaunchCompletion() {}

inline long long clock64() { return static_cast<long long>(weft_port::clock_ticks()); }

#ifdef WEFT_PORT_DEVICE_PASS
// The attribute makes this overload win over the C library's.
inline clock_t clock() __attribute__((enable_if(true, ""))) { return clock64(); }
#endif
