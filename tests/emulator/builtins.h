#pragma once

#include <math.h>
#include <stdlib.h>

#include <bit>
#include <cstdint>
#include <cstring>
#include <type_traits>
#include <utility>

#include "emulator/machine.h"
#include "emulator/vectors.h"

// The words that nvcc adds to C++, as far as kernels need them.
// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming)
#define __global__
#define __device__
#define __host__
#define __constant__
#define __grid_constant__
#define __launch_bounds__(...)
#define __maxnreg__(count)
#define __forceinline__ inline
#define __noinline__
#define __align__(bytes) __attribute__((aligned(bytes)))
#define __shared__ static  // One block runs at a time.

inline constexpr const auto& threadIdx = weft::gpu::emulator::position.thread;
inline constexpr const auto& blockIdx = weft::gpu::emulator::position.block;
inline constexpr const auto& blockDim = weft::gpu::emulator::position.block_size;
inline constexpr const auto& gridDim = weft::gpu::emulator::position.grid_size;
inline constexpr const int& warpSize = weft::gpu::emulator::position.warp_width;

[[noreturn]] inline void __trap() { weft::gpu::emulator::fault("it trapped"); }

// Barriers.

inline int __syncthreads_count(int vote) {
  return weft::gpu::emulator::sync_threads(0, blockDim.x, vote != 0);
}
inline void __syncthreads() { __syncthreads_count(0); }
inline int __syncthreads_or(int vote) { return __syncthreads_count(vote) > 0; }
inline int __syncthreads_and(int vote) { return __syncthreads_count(!vote) == 0; }
inline void __syncwarp(uint64_t mask = ~uint64_t{0}) { weft::gpu::emulator::sync_warp(mask); }
inline void __threadfence() {}
inline void __threadfence_block() {}
inline void __threadfence_system() {}

// Across lanes.

namespace weft::gpu::emulator {

template <class T>
T shuffle_as(uint64_t mask, T value, int source) {
  static_assert(std::is_arithmetic_v<T> && sizeof(T) <= sizeof(uint64_t));
  uint64_t bits = 0;
  std::memcpy(&bits, &value, sizeof(T));
  bits = shuffle(mask, bits, source);
  std::memcpy(&value, &bits, sizeof(T));
  return value;
}

}  // namespace weft::gpu::emulator

template <class T>
T __shfl_sync(uint64_t mask, T value, int source, int width = warpSize) {
  const int first = weft::gpu::emulator::current_lane() & -width;
  return weft::gpu::emulator::shuffle_as(mask, value, first + (source & (width - 1)));
}
template <class T>
T __shfl_xor_sync(uint64_t mask, T value, int lane_xor, int width = warpSize) {
  const int lane = weft::gpu::emulator::current_lane();
  const int source = lane ^ lane_xor;
  return weft::gpu::emulator::shuffle_as(mask, value,
                                         source > (lane | (width - 1)) ? lane : source);
}
template <class T>
T __shfl_up_sync(uint64_t mask, T value, int distance, int width = warpSize) {
  const int lane = weft::gpu::emulator::current_lane();
  const int source = lane - distance;
  return weft::gpu::emulator::shuffle_as(mask, value, source < (lane & -width) ? lane : source);
}
template <class T>
T __shfl_down_sync(uint64_t mask, T value, int distance, int width = warpSize) {
  const int lane = weft::gpu::emulator::current_lane();
  const int source = lane + distance;
  return weft::gpu::emulator::shuffle_as(mask, value,
                                         source > (lane | (width - 1)) ? lane : source);
}

// The result is as wide as the mask.
template <class Mask>
Mask __ballot_sync(Mask mask, int vote) {
  return static_cast<Mask>(weft::gpu::emulator::ballot(mask, vote != 0));
}
template <class Mask>
Mask __match_any_sync(Mask mask, uint64_t value) {
  return static_cast<Mask>(weft::gpu::emulator::match(mask, value));
}
inline int __any_sync(uint64_t mask, int vote) { return __ballot_sync(mask, vote) != 0; }
inline int __all_sync(uint64_t mask, int vote) { return !__any_sync(mask, !vote); }

// Memory. No other thread runs between a load and a store.

template <class A, class B>
std::common_type_t<A, B> min(A a, B b) {
  const std::common_type_t<A, B> first = a, second = b;
  return second < first || first != first ? second : first;
}
template <class A, class B>
std::common_type_t<A, B> max(A a, B b) {
  const std::common_type_t<A, B> first = a, second = b;
  return second > first || first != first ? second : first;
}

#define WEFT_ATOMIC(name, result)                     \
  template <class T>                                  \
  T name(T* address, std::type_identity_t<T> value) { \
    const T old = *address;                           \
    *address = result;                                \
    return old;                                       \
  }
WEFT_ATOMIC(atomicAdd, old + value)
WEFT_ATOMIC(atomicSub, old - value)
WEFT_ATOMIC(atomicExch, value)
WEFT_ATOMIC(atomicMin, min(old, value))
WEFT_ATOMIC(atomicMax, max(old, value))
WEFT_ATOMIC(atomicAnd, (old & value))
WEFT_ATOMIC(atomicOr, old | value)
WEFT_ATOMIC(atomicXor, old ^ value)
WEFT_ATOMIC(atomicInc, old >= value ? 0 : old + 1)
WEFT_ATOMIC(atomicDec, old == 0 || old > value ? value : old - 1)
#undef WEFT_ATOMIC

template <class T>
T atomicCAS(T* address, std::type_identity_t<T> expected, std::type_identity_t<T> value) {
  return std::exchange(*address, *address == expected ? value : *address);
}

template <class T>
T __ldg(const T* address) {
  return *address;
}
template <class T>
void __stcg(T* address, std::type_identity_t<T> value) {
  *address = value;
}
#define __ldca __ldg
#define __ldcg __ldg
#define __ldcs __ldg
#define __ldcv __ldg
#define __stcs __stcg
#define __stwt __stcg

// Bits.

inline float __uint_as_float(unsigned bits) { return std::bit_cast<float>(bits); }
inline float __int_as_float(int bits) { return std::bit_cast<float>(bits); }
inline unsigned __float_as_uint(float value) { return std::bit_cast<unsigned>(value); }
inline int __float_as_int(float value) { return std::bit_cast<int>(value); }
inline double __longlong_as_double(long long bits) { return std::bit_cast<double>(bits); }
inline long long __double_as_longlong(double value) { return std::bit_cast<long long>(value); }

inline int __popc(unsigned bits) { return std::popcount(bits); }
inline int __popcll(unsigned long long bits) { return std::popcount(bits); }
inline int __clz(unsigned bits) { return std::countl_zero(bits); }
inline int __clzll(unsigned long long bits) { return std::countl_zero(bits); }
inline int __ffs(unsigned bits) { return __builtin_ffs(bits); }
inline int __ffsll(unsigned long long bits) { return __builtin_ffsll(bits); }
inline unsigned __umulhi(unsigned a, unsigned b) { return uint64_t{a} * b >> 32; }

inline unsigned __funnelshift_r(unsigned low, unsigned high, unsigned shift) {
  return (uint64_t{high} << 32 | low) >> (shift & 31);
}
inline unsigned __funnelshift_l(unsigned low, unsigned high, unsigned shift) {
  return (uint64_t{high} << 32 | low) << (shift & 31) >> 32;
}

inline unsigned __byte_perm(unsigned low, unsigned high, unsigned selector) {
  const uint64_t bytes = uint64_t{high} << 32 | low;
  const auto pick = [&](int i) { return (bytes >> 8 * (selector >> 4 * i & 7) & 0xff) << 8 * i; };
  return pick(0) | pick(1) | pick(2) | pick(3);
}

// Arithmetic. The fast forms are exact here; the C library has reserved their names.

#define __expf expf
#define __logf logf
#define __log2f log2f
#define __powf powf
#define __sinf sinf
#define __cosf cosf
#define __tanhf tanhf
#define __sincosf sincosf
inline float rsqrtf(float x) { return 1 / sqrtf(x); }
inline double rsqrt(double x) { return 1 / sqrt(x); }
inline float __frsqrt_rn(float x) { return rsqrt(x); }
inline float __fsqrt_rn(float x) { return sqrtf(x); }
inline float __frcp_rn(float x) { return 1 / x; }
inline float __fadd_rn(float a, float b) { return a + b; }
inline float __fsub_rn(float a, float b) { return a - b; }
inline float __fmul_rn(float a, float b) { return a * b; }
inline float __fdiv_rn(float a, float b) { return a / b; }
inline float __fdividef(float a, float b) { return a * (fabsf(b) > 0x1p126f ? 0 : 1) / b; }
inline float __fmaf_rn(float a, float b, float c) { return fmaf(a, b, c); }
inline double __dadd_rn(double a, double b) { return a + b; }
inline double __dmul_rn(double a, double b) { return a * b; }
inline float __saturatef(float x) { return fminf(fmaxf(x, 0), 1); }
inline float __int2float_rn(int x) { return x; }
inline float __uint2float_rn(unsigned x) { return x; }

// They saturate, and NaN becomes 0.
inline int __float2int_rz(float x) {
  return x != x ? 0 : fmin(fmax(double{x}, INT32_MIN), INT32_MAX);
}
inline int __float2int_rn(float x) { return __float2int_rz(rintf(x)); }
inline int __float2int_rd(float x) { return __float2int_rz(floorf(x)); }
inline unsigned long long __float2ull_rz(float x) {
  return x >= 0x1p64f ? UINT64_MAX : static_cast<uint64_t>(fmaxf(x, 0));
}
inline unsigned long long __float2ull_rn(float x) { return __float2ull_rz(rintf(x)); }
inline unsigned __float2uint_rz(float x) { return min(__float2ull_rz(x), UINT32_MAX); }
inline unsigned __float2uint_rn(float x) { return __float2uint_rz(rintf(x)); }
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming)
