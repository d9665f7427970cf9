#pragma once

#include "backend/gpu/kernels/warp.cuh"
#include "backend/gpu/sampling/kernels.h"

// What both sampling kernels know of logits.
namespace weft::gpu {

inline constexpr float kLog2OfE = 1.44269504088896341f;

// Orders tokens: the larger logit first, and of equal ones the lower id. No two are equal.
using RankKey = uint64_t;

__device__ inline RankKey rank_key(float logit, int id) {
  const uint32_t bits = __float_as_uint(logit == 0 ? 0.0f : logit);  // Minus zero is zero.
  const uint32_t ordered = bits >> 31 ? ~bits : bits | 0x80000000u;
  return RankKey{ordered} << 32 | ~static_cast<uint32_t>(id);
}

// At or below the key of every token with this logit.
__device__ inline RankKey least_key(float logit) { return rank_key(logit, -1); }

__device__ inline int id_of(RankKey key) { return static_cast<int>(~static_cast<uint32_t>(key)); }

__device__ inline float logit_of(RankKey key) {
  const auto ordered = static_cast<uint32_t>(key >> 32);
  return __uint_as_float(ordered >> 31 ? ordered & 0x7fffffffu : ~ordered);
}

__device__ inline RankKey larger_key(RankKey a, RankKey b) { return a > b ? a : b; }

// A lane's part of a stretch. Past the vocabulary it is minus infinity.
template <int Width>
struct LaneLogits {
  static constexpr int kCount = kStretchLogits / Width;

  __device__ LaneLogits(const float* row, int vocabulary, int stretch)
      : first(stretch * kStretchLogits + Warp<Width>::lane()) {
#pragma unroll
    for (int j = 0; j < kCount; ++j) values[j] = id(j) < vocabulary ? row[id(j)] : -INFINITY;
  }

  __device__ int id(int j) const { return first + j * Width; }

  int first;
  float values[kCount];
};

}  // namespace weft::gpu
