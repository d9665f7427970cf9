// Kernels whose machine code test_hip.py reads.
#include <cuda_fp16.h>

#define KERNEL extern "C" __global__ void

KERNEL add(int* at) { atomicAdd(at, threadIdx.x); }
KERNEL signed_min(long long* at) { atomicMin(at, static_cast<long long>(threadIdx.x)); }
KERNEL unsigned_max(unsigned* at) { atomicMax(at, threadIdx.x); }
KERNEL add_half(half* at) { atomicAdd(at, half(1)); }

KERNEL add_shared(int* out) {
  __shared__ int cells[64];
  cells[threadIdx.x] = 0;
  __syncthreads();
  out[threadIdx.x] = atomicAdd(&cells[out[threadIdx.x]], 1);
}

KERNEL unfused(float* x) { x[0] = __fadd_rn(__fmul_rn(x[1], x[2]), x[3]); }
KERNEL width(int* out) { *out = warpSize; }

int main() {}
