// The bookkeeping around the experts' products. It is small, and bound by the launches.

#include <cmath>

#include "backend/gpu/cuda/launch.cuh"
#include "backend/gpu/cuda/ptx.cuh"
#include "backend/gpu/matrix/routing.h"

namespace weft::gpu {
namespace {

constexpr int kRoutingThreads = 256;

// A block takes a row, and each expert counts those ahead of it. A NaN ranks as infinity, so it is
// chosen and spoils the weights.
__global__ void __launch_bounds__(kRoutingThreads) choose(const __grid_constant__ Routing a) {
  auto* logits = reinterpret_cast<float*>(dynamic_shared());
  float* powers = logits + a.experts;
  auto* by_rank = reinterpret_cast<int*>(powers + a.experts);
  allow_next_launch();
  await_inputs();
  for (int expert = threadIdx.x; expert < a.experts; expert += kRoutingThreads) {
    const float logit = a.logits[size_t(blockIdx.x) * a.experts + expert];
    logits[expert] = logit == logit ? logit : INFINITY;
  }
  __syncthreads();
  for (int expert = threadIdx.x; expert < a.experts; expert += kRoutingThreads) {
    const float own = logits[expert];
    float largest = own;
    int rank = 0;
#pragma unroll 8
    for (int other = 0; other < a.experts; ++other) {
      largest = fmaxf(largest, logits[other]);
      rank += logits[other] > own || (logits[other] == own && other < expert);
    }
    by_rank[rank] = expert;
    powers[rank] = expf(own - largest);
  }
  __syncthreads();
  for (int rank = threadIdx.x; rank < a.chosen; rank += kRoutingThreads) {
    float total = 0;
    for (int i = 0; i < (a.renormalize ? a.chosen : a.experts); ++i) total += powers[i];
    const int choice = blockIdx.x * a.chosen + rank;
    const int expert = by_rank[rank];
    a.choices[choice] = {expert, choice, 1};
    a.weights[choice] = powers[rank] / total * (a.expert_scales ? a.expert_scales[expert] : 1);
  }
}

// One block. The order of an expert's tokens varies from run to run, which changes no result.
__global__ void __launch_bounds__(kRoutingThreads) gather(const __grid_constant__ Routing a) {
  auto* counts = reinterpret_cast<int*>(dynamic_shared());
  int* group_counts = counts + a.experts;
  int* next_slots = group_counts + a.experts;
  const int choices = a.rows * a.chosen;
  allow_next_launch();
  for (int expert = threadIdx.x; expert < a.experts; expert += kRoutingThreads) counts[expert] = 0;
  await_inputs();
  for (int group = threadIdx.x; group < a.group_count; group += kRoutingThreads)
    a.groups[group] = {};
  __syncthreads();
#pragma unroll 4
  for (int choice = threadIdx.x; choice < choices; choice += kRoutingThreads) {
    atomicAdd(&counts[a.choices[choice].expert], 1);
  }
  __syncthreads();
  for (int expert = threadIdx.x; expert < a.experts; expert += kRoutingThreads) {
    group_counts[expert] = (counts[expert] + a.group_tokens - 1) / a.group_tokens;
  }
  __syncthreads();
  for (int expert = threadIdx.x; expert < a.experts; expert += kRoutingThreads) {
    int slot = 0;
    int group = 0;
#pragma unroll 8
    for (int before = 0; before < expert; ++before) {
      slot += (counts[before] + kFewTokens - 1) & -kFewTokens;
      group += group_counts[before];
    }
    next_slots[expert] = slot;
    for (int done = 0; done < counts[expert]; done += a.group_tokens) {
      a.groups[group++] = {expert, slot + done, min(a.group_tokens, counts[expert] - done)};
    }
  }
  __syncthreads();
#pragma unroll 4
  for (int choice = threadIdx.x; choice < choices; choice += kRoutingThreads) {
    a.slots[choice] = atomicAdd(&next_slots[a.choices[choice].expert], 1);
  }
}

__global__ void __launch_bounds__(kRoutingThreads) mix(const __grid_constant__ Mixing a) {
  allow_next_launch();
  await_inputs();
  const Routing& routing = a.routing;
  const int column = blockIdx.y * kRoutingThreads + threadIdx.x;
  if (column >= a.width) return;
  float* out = a.out + size_t(blockIdx.x) * a.width + column;
  const float base = a.accumulate ? *out : 0;
  float sum = 0;
#pragma unroll 4
  for (int rank = 0; rank < routing.chosen; ++rank) {
    const int choice = blockIdx.x * routing.chosen + rank;
    const size_t slot = routing.slots ? routing.slots[choice] : choice;
    sum = fmaf(routing.weights[choice], a.results[slot * a.width + column], sum);
  }
  *out = base + sum;
}

LaunchShape with_expert_tables(int blocks, const Routing& routing) {
  return {.blocks = blocks,
          .threads = kRoutingThreads,
          .shared_bytes = 3 * sizeof(int) * routing.experts};
}

}  // namespace

void choose_experts(Device& device, const Routing& routing) {
  launch<choose>(device, "experts.choose", with_expert_tables(routing.rows, routing), routing);
}

void gather_choices(Device& device, const Routing& routing) {
  launch<gather>(device, "experts.gather", with_expert_tables(1, routing), routing);
}

void mix_results(Device& device, const Mixing& mixing) {
  const LaunchShape shape{.blocks = mixing.routing.rows,
                          .blocks_y = (mixing.width + kRoutingThreads - 1) / kRoutingThreads,
                          .threads = kRoutingThreads};
  launch<mix>(device, "experts.mix", shape, mixing);
}

}  // namespace weft::gpu
