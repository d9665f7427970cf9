#include "shared.cuh"

__device__ int common_offset = 100;
static __device__ int own = 2;

static __global__ void report(int* out) { *out = 20 + own + common_offset; }

__global__ void defined_elsewhere(int* out) { *out = own; }

void launch_other_file(int* out) {
  report<<<1, 1>>>(out);
  in_both_files<5><<<1, 1>>>(out + 1);
}
