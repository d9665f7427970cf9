#pragma once

#include <cstdint>
#include <type_traits>
#include <utility>

#include "backend/gpu/cuda/launch.cuh"
#include "backend/gpu/cuda/ptx.cuh"
#include "backend/gpu/runtime_errors.h"

// Kernels that work across lanes are templates on the warp's width, and the host picks the one that
// the device reports. The build says which widths its target can have.
#ifndef WEFT_WARP_WIDTHS
#define WEFT_WARP_WIDTHS 32
#endif

namespace weft::gpu {

// Calls visit(std::integral_constant<int, Width>()) with the device's width.
template <class Visit>
void with_warp_width(const Device& device, const Visit& visit) {
  const int width = device.info().warp_width;
  const auto visit_one_of = [&]<int... Width>(std::integer_sequence<int, Width...>) {
    return ((width == Width && (visit(std::integral_constant<int, Width>()), true)) || ...);
  };
  if (!visit_one_of(std::integer_sequence<int, WEFT_WARP_WIDTHS>())) fail_for_warp_width(width);
}

// Every lane of the warp takes part in each of these.
template <int Width>
struct Warp {
  using Mask = std::conditional_t<(Width > 32), uint64_t, uint32_t>;
  static constexpr Mask kAll = ~Mask{0} >> (8 * sizeof(Mask) - Width);

  __device__ static int lane() { return threadIdx.x % Width; }
  __device__ static int index() { return threadIdx.x / Width; }

  template <class T>
  __device__ static T from_lane(T value, int source) {
    return __shfl_sync(kAll, value, source, Width);
  }
  template <class T>
  __device__ static T exchange(T value, int lane_xor) {
    return __shfl_xor_sync(kAll, value, lane_xor, Width);
  }

  // The same as index(), but the compiler then knows that all lanes agree.
  __device__ static int uniform_index() { return from_lane(index(), 0); }

  // Over each run of `Lanes` lanes. All of them get the same bits.
  template <int Lanes = Width, class T, class Join>
  __device__ static T reduce(T value, const Join& join) {
#pragma unroll
    for (int distance = Lanes / 2; distance > 0; distance /= 2) {
      value = join(value, exchange(value, distance));
    }
    return value;
  }
  template <int Lanes = Width, class T>
  __device__ static T sum(T value) {
    return reduce<Lanes>(value, [](T a, T b) { return a + b; });
  }
  // Passes over NaN.
  template <int Lanes = Width>
  __device__ static float largest(float value) {
    return reduce<Lanes>(value, [](float a, float b) { return fmaxf(a, b); });
  }
};

inline constexpr int kMaxBlockThreads = 1024;

// The size of a block with about this many threads: whole warps at any width.
constexpr int threads_for(int wanted) {
  constexpr int kWidestWarp = 64;
  if (wanted >= kMaxBlockThreads) return kMaxBlockThreads;
  return wanted <= kWidestWarp ? kWidestWarp
                               : (wanted - 1) / kWidestWarp * kWidestWarp + kWidestWarp;
}

// Over the whole block, in a fixed order. Every thread takes part, and gets the result.
template <int Width, class T, class Join>
__device__ T block_reduce(T value, const Join& join) {
  __shared__ T by_warp[kMaxBlockThreads / Width];
  value = Warp<Width>::reduce(value, join);
  __syncthreads();  // An earlier call may still be reading.
  if (Warp<Width>::lane() == 0) by_warp[Warp<Width>::index()] = value;
  __syncthreads();
  value = by_warp[0];
  for (int warp = 1; warp < static_cast<int>(blockDim.x) / Width; ++warp) {
    value = join(value, by_warp[warp]);
  }
  return value;
}

template <int Width, class T>
__device__ T block_sum(T value) {
  return block_reduce<Width>(value, [](T a, T b) { return a + b; });
}

}  // namespace weft::gpu
