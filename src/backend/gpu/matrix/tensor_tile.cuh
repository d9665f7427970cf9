#pragma once

#include "backend/gpu/kernels/warp.cuh"
#include "backend/gpu/matrix/block_work.cuh"

// What the two tensor-core kernels for many tokens share. A block takes 8 tiles, one for each warp,
// and one group of tokens. Weights go straight to registers, where each is decoded once for the
// whole group. The tokens' cores pass through a ring of stages in shared memory, a piece in each.
namespace weft::gpu {

inline constexpr int kTensorThreads = 32 * kTensorTiles;
inline constexpr int kCoreBytes = 128;
inline constexpr int kTokenPieceBytes = 2 * kPieceColumns;
inline constexpr int kEightTokenBytes = kFewTokens * kTokenPieceBytes;

using TensorWork = BlockWork<kTensorTiles>;

// The padding spreads the four tokens of one store over all banks.
inline constexpr int kSumsPitch = TensorWork::kWidth + 4;

__device__ inline const unsigned char* cores_of(const Product& a, const Group& group, int piece) {
  return static_cast<const unsigned char*>(a.in) +
         (size_t(piece) * a.slot_count + group.first) * kTokenPieceBytes;
}

// A stage's other tokens hold anything, which reaches only their own sums.
__device__ inline int core_bytes(const Group& group) {
  return (group.tokens + kFewTokens - 1) / kFewTokens * kEightTokenBytes;
}

__device__ inline float* partial_sums(const Product& a, int split, int row_block, int slot) {
  return a.partials +
         (size_t(split * a.row_blocks + row_block) * a.tokens + slot) * TensorWork::kWidth;
}

// By way of the ring's memory, so that each warp writes whole lines.
template <int Count>
__device__ void write_sums(const Product& a, const TensorWork& work, const float (&sums)[Count]) {
  auto* staged = reinterpret_cast<float*>(dynamic_shared());
  const int lane = Warp<32>::lane();
  __syncthreads();
#pragma unroll
  for (int half = 0; half < 2; ++half) {
    float* own =
        staged + lane % 4 * 2 * kSumsPitch + work.place(Warp<32>::index(), half) + lane / 4;
#pragma unroll
    for (int i = 0; i < Count / 2; ++i) {
      own[(i / 2 * kFewTokens + i % 2) * kSumsPitch] = sums[i / 2 * 4 + 2 * half + i % 2];
    }
  }
  __syncthreads();
  if (a.splits == 1) {
    work.write<4>([&](int token, int place) { return staged[token * kSumsPitch + place]; });
    return;
  }
  auto* out = reinterpret_cast<float4*>(partial_sums(a, blockIdx.z, blockIdx.y, work.group.first));
  for (int token = Warp<32>::index(); token < work.group.tokens; token += kTensorTiles) {
    out[token * 32 + lane] = reinterpret_cast<const float4*>(staged + token * kSumsPitch)[lane];
  }
}

// Groups vary fastest, so that blocks which read the same weights run together.
inline LaunchShape tensor_shape(const Product& product, int tokens, int stages) {
  return {.blocks = product.group_count,
          .blocks_y = product.row_blocks,
          .blocks_z = product.splits,
          .threads = kTensorThreads,
          .shared_bytes = size_t(stages) * tokens * kTokenPieceBytes};
}

}  // namespace weft::gpu
