// Puts activations in the form that a product's kernel takes. A block takes one token, and a thread
// the 16 columns of one step of a piece. It is bound by memory.

#include "backend/gpu/kernels/warp.cuh"
#include "backend/gpu/matrix/product.h"

namespace weft::gpu {
namespace {

constexpr int kPrepareThreads = 256;
constexpr int kPieceSteps = 8;

__device__ float4 four_columns(const float* row, int first, int columns) {
  if (first + 4 <= columns && columns % 4 == 0) {
    return *reinterpret_cast<const float4*>(row + first);
  }
  const auto at = [&](int i) { return first + i < columns ? row[first + i] : 0.0f; };
  return {at(0), at(1), at(2), at(3)};
}

struct StepColumns {
  float4 by_run[kRowRuns];
};

__device__ int first_column(int step) {
  return step / kPieceSteps * kPieceColumns + step % kPieceSteps * 4;
}

__device__ StepColumns load_step(const float* row, int step, int columns) {
  StepColumns x;
#pragma unroll
  for (int t = 0; t < kRowRuns; ++t) {
    x.by_run[t] = four_columns(row, first_column(step) + t * kRunColumns, columns);
  }
  return x;
}

__device__ void store_step(const Preparation& a, const StepColumns& x, int slot, int step,
                           int steps) {
  if (a.form == InputForm::Floats) {
    float* out = static_cast<float*>(a.out) + size_t(slot) * steps * 16 + first_column(step);
#pragma unroll
    for (int t = 0; t < kRowRuns; ++t)
      *reinterpret_cast<float4*>(out + t * kRunColumns) = x.by_run[t];
    return;
  }
  const auto pack = [&](float first, float second) {
    return a.half == Half::F16 ? pack_halves<Half::F16>(first, second)
                               : pack_halves<Half::BF16>(first, second);
  };
  uint2 pairs[kRowRuns];
#pragma unroll
  for (int t = 0; t < kRowRuns; ++t) {
    pairs[t] = {pack(x.by_run[t].x, x.by_run[t].y), pack(x.by_run[t].z, x.by_run[t].w)};
  }
  const int token = slot % kFewTokens;
  uint4* eight_tokens =
      static_cast<uint4*>(a.out) +
      (size_t(step / kPieceSteps) * a.slot_count + slot - token) * 2 * kPieceSteps;
  step %= kPieceSteps;
  if (a.form == InputForm::Cores) {
    eight_tokens[16 * step + token] = {pairs[0].x, pairs[1].x, pairs[2].x, pairs[3].x};
    eight_tokens[16 * step + 8 + token] = {pairs[0].y, pairs[1].y, pairs[2].y, pairs[3].y};
    return;
  }
#pragma unroll
  for (int t = 0; t < kRowRuns; ++t) {
    reinterpret_cast<uint2*>(eight_tokens + step / 2 * 32 + token * kRowRuns + t)[step % 2] =
        pairs[t];
  }
}

template <int Width>
__global__ void __launch_bounds__(kPrepareThreads) prepare(const __grid_constant__ Preparation a) {
  allow_next_launch();
  const int steps = (a.columns + kPieceColumns - 1) / kPieceColumns * kPieceSteps;
  const int step = blockIdx.y * kPrepareThreads + threadIdx.x;
  const StepColumns weights = a.norm ? load_step(a.norm, step, a.columns) : StepColumns{};
  await_inputs();
  const int item = blockIdx.x;
  const int slot = a.slots ? a.slots[item] : item;
  const float* row = a.in + size_t(a.items_per_row > 0 ? item / a.items_per_row : slot) * a.columns;
  StepColumns x = load_step(row, step, a.columns);
  if (a.norm) {
    float squares = 0;
    for (int other = threadIdx.x; other < steps; other += kPrepareThreads) {
      const StepColumns y = other == step ? x : load_step(row, other, a.columns);
#pragma unroll
      for (const float4& v : y.by_run) squares += v.x * v.x + v.y * v.y + v.z * v.z + v.w * v.w;
    }
    const float scale = 1 / sqrtf(block_sum<Width>(squares) / a.columns + a.epsilon);
#pragma unroll
    for (int t = 0; t < kRowRuns; ++t) {
      const float4 v = x.by_run[t];
      const float4 w = weights.by_run[t];
      x.by_run[t] = {v.x * scale * w.x, v.y * scale * w.y, v.z * scale * w.z, v.w * scale * w.w};
    }
  }
  if (step < steps) store_step(a, x, slot, step, steps);
}

}  // namespace

void prepare_input(Device& device, const Preparation& preparation) {
  constexpr int kBlockColumns = kPrepareThreads * kPieceColumns / kPieceSteps;
  const LaunchShape shape{.blocks = preparation.items,
                          .blocks_y = (preparation.columns + kBlockColumns - 1) / kBlockColumns,
                          .threads = kPrepareThreads};
  with_warp_width(device, [&](auto width) {
    launch<prepare<decltype(width)::value>>(device, "product.prepare", shape, preparation);
  });
}

}  // namespace weft::gpu
