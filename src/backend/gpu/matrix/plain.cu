// Products and look-ups in f32, for any format and any device. Lanes never exchange values, so the
// warp's width does not matter: 32 threads take a piece only because it has 32 runs.

#include "backend/gpu/cuda/launch.cuh"
#include "backend/gpu/matrix/block_work.cuh"

namespace weft::gpu {
namespace {

constexpr int kPlainThreads = 256;

__device__ const float* floats_of_slot(const Product& a, int slot) {
  return static_cast<const float*>(a.in) + size_t(slot) * a.pieces * kPieceColumns;
}

// Up to 8 tokens, bound by memory. A block takes one tile, and a thread one run of every fourth
// piece of one strip.
__global__ void __launch_bounds__(kPlainThreads) plain(const __grid_constant__ Product a) {
  constexpr int kSplits = kPlainThreads / (2 * kPieceRuns);
  __shared__ float thread_sums[kFewTokens][kTileRows][kSplits * kRowRuns];
  allow_next_launch();
  await_inputs();
  const BlockWork<kFewTiles> work(a, blockIdx.x, blockIdx.y);
  if (work.group.tokens == 0) return;
  const int run = threadIdx.x % kPieceRuns;
  const int half = threadIdx.x / kPieceRuns % 2;
  const int split = threadIdx.x / (2 * kPieceRuns);
  const TileWeights tile = work.weights(0);
  const std::byte* strip = half == 0 ? tile.strips[0] : tile.strips[1];

  float sums[kFewTokens] = {};
#pragma unroll 1
  for (int piece = split; piece < a.pieces; piece += kSplits) {
    float w[kRunColumns];
    read_exact(a.format, strip + piece * a.format.piece_bytes, run, w);
    const int column = piece * kPieceColumns + run % kRowRuns * kRunColumns;
#pragma unroll
    for (int token = 0; token < kFewTokens; ++token) {
      if (token >= work.group.tokens) break;
      const float* x = floats_of_slot(a, work.group.first + token) + column;
#pragma unroll
      for (int i = 0; i < kRunColumns; i += 4) {
        const float4 v = *reinterpret_cast<const float4*>(x + i);
        sums[token] += fmaf(w[i], v.x, fmaf(w[i + 1], v.y, fmaf(w[i + 2], v.z, w[i + 3] * v.w)));
      }
    }
  }
#pragma unroll
  for (int token = 0; token < kFewTokens; ++token) {
    thread_sums[token][half * kStripRows + run / kRowRuns][split * kRowRuns + run % kRowRuns] =
        sums[token];
  }
  __syncthreads();
  const auto sum_at = [&](int token, int place) {
    float sum = 0;
    for (const float part : thread_sums[token][place]) sum += part;
    return sum;
  };
  work.write(sum_at);
}

// 64 rows by 64 tokens, bound by arithmetic. The block decodes a piece of each strip into shared
// memory, and a thread sums 4 rows for 4 tokens.
__global__ void __launch_bounds__(kPlainThreads) plain_tiled(const __grid_constant__ Product a) {
  using Work = BlockWork<kPlainTiles>;
  __shared__ __align__(16) float weights[kPieceColumns][Work::kWidth];
  __shared__ __align__(16) float x[kRunColumns][kPlainTokens + 4];
  allow_next_launch();
  await_inputs();
  const Work work(a, blockIdx.y, blockIdx.x);
  if (work.group.tokens == 0) return;
  const int run = threadIdx.x % kPieceRuns;
  const int half = threadIdx.x / kPieceRuns % 2;
  const int tile = threadIdx.x / (2 * kPieceRuns);
  const std::byte* strip = half == 0 ? work.weights(tile).strips[0] : work.weights(tile).strips[1];
  const int decoded_place = work.place(tile, half) + run / kRowRuns;
  const int first_place = threadIdx.x % 16 * 4;
  const int first_token = threadIdx.x / 16 * 4;

  float sums[4][4] = {};
#pragma unroll 1
  for (int column = 0; column < a.columns; column += kRunColumns) {
    __syncthreads();
    if (column % kPieceColumns == 0) {
      float w[kRunColumns];
      read_exact(a.format, strip + column / kPieceColumns * a.format.piece_bytes, run, w);
#pragma unroll
      for (int i = 0; i < kRunColumns; ++i) {
        weights[run % kRowRuns * kRunColumns + i][decoded_place] = w[i];
      }
    }
    for (int i = threadIdx.x; i < work.group.tokens * kRunColumns; i += kPlainThreads) {
      const int token = i / kRunColumns;
      x[i % kRunColumns][token] =
          floats_of_slot(a, work.group.first + token)[column + i % kRunColumns];
    }
    __syncthreads();
    if (first_token >= work.group.tokens) continue;
    float run_sums[4][4] = {};  // Short sums lose less than one long one.
#pragma unroll 8
    for (int k = 0; k < kRunColumns; ++k) {
      const auto w = *reinterpret_cast<float4*>(&weights[column % kPieceColumns + k][first_place]);
      const auto v = *reinterpret_cast<float4*>(&x[k][first_token]);
      const float by_token[] = {v.x, v.y, v.z, v.w};
      const float by_place[] = {w.x, w.y, w.z, w.w};
#pragma unroll
      for (int i = 0; i < 16; ++i) {
        run_sums[i / 4][i % 4] = fmaf(by_token[i / 4], by_place[i % 4], run_sums[i / 4][i % 4]);
      }
    }
#pragma unroll
    for (int i = 0; i < 16; ++i) sums[i / 4][i % 4] += run_sums[i / 4][i % 4];
  }
  __syncthreads();
#pragma unroll
  for (int i = 0; i < 16; ++i)
    weights[first_token + i / 4][first_place + i % 4] = sums[i / 4][i % 4];
  __syncthreads();
  work.write([&](int token, int place) { return weights[token][place]; });
}

// A block takes a token, and a thread a run.
__global__ void __launch_bounds__(kPlainThreads) embed(const __grid_constant__ Lookup a) {
  allow_next_launch();
  await_inputs();
  int token = a.tokens[blockIdx.x];
  if (token < 0) token = max(0, a.previous[-1 - token]);
  const int columns = a.shape.columns;
  const std::byte* strip = a.weights + token / kStripRows * a.shape.strip_bytes();
  for (int run = threadIdx.x; run * kRunColumns < columns; run += kPlainThreads) {
    float w[kRunColumns];
    read_exact(a.shape.format, strip + run / kRowRuns * a.shape.format.piece_bytes,
               token % kStripRows * kRowRuns + run % kRowRuns, w);
    float* out = a.out + size_t(blockIdx.x) * columns + run * kRunColumns;
#pragma unroll
    for (int i = 0; i < kRunColumns; i += 4) {
      const float4 four{w[i] * a.scale, w[i + 1] * a.scale, w[i + 2] * a.scale, w[i + 3] * a.scale};
      const int left = columns - run * kRunColumns - i;
      if (left >= 4 && columns % 4 == 0) {
        *reinterpret_cast<float4*>(out + i) = four;
      } else {
        if (left > 0) out[i] = four.x;
        if (left > 1) out[i + 1] = four.y;
        if (left > 2) out[i + 2] = four.z;
        if (left > 3) out[i + 3] = four.w;
      }
    }
  }
}

}  // namespace

void multiply_plain(Device& device, const Product& product) {
  launch<plain>(device, "product.plain",
                {product.row_blocks, product.group_count, 1, kPlainThreads}, product);
}

void multiply_plain_tiled(Device& device, const Product& product) {
  launch<plain_tiled>(device, "product.plain_tiled",
                      {product.group_count, product.row_blocks, 1, kPlainThreads}, product);
}

void look_up(Device& device, const Lookup& lookup) {
  launch<embed>(device, "embed.rows", {.blocks = lookup.rows, .threads = kPlainThreads}, lookup);
}

}  // namespace weft::gpu
