// A thread's place in its block and grid, and the parts of the C library that kernels may call.
#pragma once

#include "primitives.h"

// Properties make `threadIdx.x` a plain unsigned. Macros would break variables named `blockDim`.
#define WEFT_PORT_COORDINATES(name, Type, along)                              \
  namespace weft_port::detail {                                               \
  struct Type {                                                               \
    __declspec(property(get = get_x)) unsigned x;                             \
    __declspec(property(get = get_y)) unsigned y;                             \
    __declspec(property(get = get_z)) unsigned z;                             \
    __device__ static unsigned get_x() { return along(x); }                   \
    __device__ static unsigned get_y() { return along(y); }                   \
    __device__ static unsigned get_z() { return along(z); }                   \
    __device__ operator uint3() const { return {get_x(), get_y(), get_z()}; } \
    __device__ operator dim3() const { return {get_x(), get_y(), get_z()}; }  \
  };                                                                          \
  }                                                                           \
  static constexpr weft_port::detail::Type name {}
#define WEFT_PORT_THREAD(axis) __builtin_amdgcn_workitem_id_##axis()
#define WEFT_PORT_BLOCK(axis) __builtin_amdgcn_workgroup_id_##axis()
#define WEFT_PORT_THREADS(axis) __builtin_amdgcn_workgroup_size_##axis()
#define WEFT_PORT_BLOCKS(axis) __builtin_amdgcn_grid_size_##axis() / WEFT_PORT_THREADS(axis)

WEFT_PORT_COORDINATES(threadIdx, ThreadIndex, WEFT_PORT_THREAD);
WEFT_PORT_COORDINATES(blockIdx, BlockIndex, WEFT_PORT_BLOCK);
WEFT_PORT_COORDINATES(blockDim, BlockShape, WEFT_PORT_THREADS);
WEFT_PORT_COORDINATES(gridDim, GridShape, WEFT_PORT_BLOCKS);

#undef WEFT_PORT_COORDINATES
#undef WEFT_PORT_THREAD
#undef WEFT_PORT_BLOCK
#undef WEFT_PORT_THREADS
#undef WEFT_PORT_BLOCKS

#if WEFT_PORT_WARP_SIZE == 0
namespace weft_port::detail {
struct WarpSize {
  __device__ operator int() const { return warp_size(); }
};
}  // namespace weft_port::detail
static constexpr weft_port::detail::WarpSize warpSize{};
#else
inline constexpr int warpSize = WEFT_PORT_WARP_SIZE;
#endif

__device__ inline void __trap() { weft_port::trap(); }

// CUDA allows any time up to twice the one asked for.
__device__ inline void __nanosleep(unsigned nanoseconds) {
  constexpr unsigned kNanosecondsPerSleep = 64;  // Of 64 cycles, at 1 GHz or more.
  for (unsigned i = 0; i < nanoseconds / kNanosecondsPerSleep; ++i) __builtin_amdgcn_s_sleep(1);
}

// Kernels never overlap the one before them in a stream.
__device__ inline void cudaGridDependencySynchronize() {}
__device__ inline void cudaTriggerProgrammaticLaunchCompletion() {}

__device__ inline long long clock64() { return static_cast<long long>(weft_port::clock_ticks()); }
__device__ inline clock_t clock() { return clock64(); }

__device__ inline void* memcpy(void* to, const void* from, size_t bytes) {
  return __builtin_memcpy(to, from, bytes);
}
__device__ inline void* memset(void* to, int value, size_t bytes) {
  return __builtin_memset(to, value, bytes);
}

// Clang turns calls of it into messages to the host.
extern "C" __device__ int printf(const char* format, ...);

// What glibc's `assert` calls.
[[noreturn]] __device__ inline void __assert_fail(const char* condition, const char* file,
                                                  unsigned line, const char* function) {
  printf("%s:%u: %s: block: [%u,%u,%u], thread: [%u,%u,%u] Assertion `%s` failed.\n", file, line,
         function, blockIdx.x, blockIdx.y, blockIdx.z, threadIdx.x, threadIdx.y, threadIdx.z,
         condition);
  __builtin_trap();
}
