#pragma once

#include "backend/gpu/kernels/warp.cuh"

namespace weft::gpu {

// Four consecutive elements of a head, which move as one.
struct alignas(16) Quad {
  float at[4];

  __device__ float& operator[](int i) { return at[i]; }
  __device__ float operator[](int i) const { return at[i]; }
};

__device__ inline Quad load_quad(const float* from) {
  const float4 all = *reinterpret_cast<const float4*>(from);
  return {{all.x, all.y, all.z, all.w}};
}

__device__ inline void store_quad(float* to, const Quad& quad) {
  *reinterpret_cast<float4*>(to) = make_float4(quad[0], quad[1], quad[2], quad[3]);
}

}  // namespace weft::gpu
