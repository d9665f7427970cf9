// Threads pass values through shared memory, and one warp of each block is late.
#pragma once

#include "harness.cuh"

struct Exchange {
  volatile u32* slots;

  __device__ explicit Exchange(const Probe& p) {
    __shared__ u32 memory[kBlock];
    slots = memory;
    slots[p.thread] = 0;
    __syncthreads();
  }

  // Input a is the value, and input b the number of steps to waste first.
  __device__ void write(const Probe& p) const {
    for (u64 i = 0; i < p.b; ++i) slots[p.thread] = 0;
    slots[p.thread] = static_cast<u32>(p.a);
  }
};

// Input c is a predicate: false or true in a whole block, or in all but one thread, or random.
inline Rows exchange_inputs() {
  Rows rows;
  for (int block = 0; block < 5; ++block) {
    for (int thread = 0; thread < kBlock; ++thread) {
      const u64 predicates[] = {0, 1, thread == 77, thread != 127, random_bits(1)};
      const u64 delay = thread / kWarp == block % 4 ? 1000 + thread % 2 * 100 : 0;
      rows.add({random_bits(32) | 1, delay, predicates[block]});
    }
  }
  return rows;
}
