// A thread's asynchronous copies into shared memory. They are made at once, so no wait is needed.
#pragma once

#include "cuda.h"

// The last `zeros` bytes are cleared instead of copied.
__device__ inline void __pipeline_memcpy_async(void* to, const void* from, size_t bytes,
                                               size_t zeros = 0) {
  __builtin_memcpy(to, from, bytes - zeros);
  __builtin_memset(static_cast<char*>(to) + bytes - zeros, 0, zeros);
}

__device__ inline void __pipeline_commit() {}
__device__ inline void __pipeline_wait_prior(size_t) {}
