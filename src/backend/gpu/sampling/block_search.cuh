#pragma once

#include "backend/gpu/sampling/logits.cuh"

// Searches by a whole block, of up to kMaxBlockThreads. Every thread takes part and gets the
// result.
namespace weft::gpu {

// Quicker than block_reduce in a large block, as a lane reads one warp's result and not all.
template <int Width>
__device__ RankKey block_largest(RankKey key) {
  __shared__ RankKey by_warp[kMaxBlockThreads / Width];
  key = Warp<Width>::reduce(key, larger_key);
  __syncthreads();  // An earlier call may still be reading.
  if (Warp<Width>::lane() == 0) by_warp[Warp<Width>::index()] = key;
  __syncthreads();
  for (int warp = Warp<Width>::lane(); warp < static_cast<int>(blockDim.x) / Width; warp += Width) {
    key = larger_key(key, by_warp[warp]);
  }
  return Warp<Width>::reduce(key, larger_key);
}

template <int Width>
__device__ RankKey block_least(RankKey key) {
  return ~block_largest<Width>(~key);
}

// The sum over all earlier threads.
template <int Width>
__device__ uint64_t block_sum_before(uint64_t own) {
  __shared__ uint64_t by_warp[kMaxBlockThreads / Width];
  const int lane = Warp<Width>::lane();
  uint64_t through = own;
#pragma unroll
  for (int distance = 1; distance < Width; distance *= 2) {
    const uint64_t other = Warp<Width>::from_lane(through, lane >= distance ? lane - distance : 0);
    if (lane >= distance) through += other;
  }
  __syncthreads();
  if (lane == Width - 1) by_warp[Warp<Width>::index()] = through;
  __syncthreads();
  uint64_t earlier_warps = 0;
  for (int warp = lane; warp < Warp<Width>::index(); warp += Width) earlier_warps += by_warp[warp];
  return Warp<Width>::sum(earlier_warps) + through - own;
}

struct Crossing {
  int index;      // `count` if the sum falls short.
  uint64_t rest;  // What was left of the goal on coming to it.
};

// Where the running sum of amount(0) to amount(count - 1) reaches a goal of at least 1.
template <int Width, class Amount>
__device__ Crossing find_crossing(int count, uint64_t goal, const Amount& amount) {
  __shared__ Crossing found;
  const int each = (count + blockDim.x - 1) / blockDim.x;
  const int first = threadIdx.x * each;
  uint64_t own = 0;
  for (int i = first; i < first + each && i < count; ++i) own += amount(i);
  const uint64_t before = block_sum_before<Width>(own);
  if (before < goal && goal <= before + own) {
    Crossing at{first, goal - before};
    for (uint64_t next; (next = amount(at.index)) < at.rest; ++at.index) at.rest -= next;
    found = at;
  }
  if (threadIdx.x == blockDim.x - 1 && before + own < goal) found = {count, 0};
  __syncthreads();
  return found;
}

}  // namespace weft::gpu
