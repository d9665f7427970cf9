// Barriers, special registers and other state of a block.
#pragma once

#include "registers.h"

namespace weft_port::ptx {

inline constexpr int kMostThreads = 1024;

// One for each type, in a block's shared memory.
template <class T>
__device__ T& block_variable() {
  return WEFT_SHARED(T);
}

struct Axes {
  uint32_t x, y, z;
};

__device__ inline Axes tid() { return {threadIdx.x, threadIdx.y, threadIdx.z}; }
__device__ inline Axes ntid() { return {blockDim.x, blockDim.y, blockDim.z}; }
__device__ inline Axes ctaid() { return {blockIdx.x, blockIdx.y, blockIdx.z}; }
__device__ inline Axes nctaid() { return {gridDim.x, gridDim.y, gridDim.z}; }
__device__ inline uint32_t laneid() { return lane_id(); }
__device__ inline uint32_t warpid() { return warp_id(); }
__device__ inline uint32_t nwarpid() { return kMostThreads / warp_size(); }
__device__ inline uint32_t lanemask_eq() { return uint64_t{1} << lane_id(); }
__device__ inline uint32_t lanemask_lt() { return ones(lane_id()); }
__device__ inline uint32_t lanemask_le() { return ones(lane_id() + 1); }
__device__ inline uint32_t lanemask_gt() { return ~lanemask_le(); }
__device__ inline uint32_t lanemask_ge() { return ~lanemask_lt(); }
__device__ inline uint32_t dynamic_smem_size() { return dynamic_shared_bytes(); }

// The thread's carry flag between statements, which may be in different functions.
__device__ inline bool& saved_carry() {
  struct Flags {
    bool of_thread[kMostThreads];
  };
  return block_variable<Flags>().of_thread[warp_id() * warp_size() + lane_id()];
}

template <Form F>
__device__ void trap() {
  weft_port::trap();
}

// The targets have one barrier, for the whole block, so its number does not matter.
template <Form F>
__device__ void bar(Reg) {
  barrier();
}

__device__ inline void require_whole_block(Reg threads) {
  const uint32_t rounded = (blockDim.x * blockDim.y * blockDim.z + 31) / 32 * 32;
  if (read<kU32>(threads) != rounded) weft_port::trap();
}

template <Form F>
__device__ void bar(Reg, Reg threads) {
  require_whole_block(threads);
  barrier();
}

template <Form F>
__device__ uint32_t bar_red(Reg, bool predicate) {
  if constexpr (F.has("and")) {
    return barrier_count(!predicate) == 0;
  } else if constexpr (F.has("or")) {
    return barrier_count(predicate) != 0;
  } else {
    return barrier_count(predicate);
  }
}

template <Form F>
__device__ uint32_t bar_red(Reg number, Reg threads, bool predicate) {
  require_whole_block(threads);
  return bar_red<F>(number, predicate);
}

}  // namespace weft_port::ptx
