// Two files whose static kernels and variables have the same names, and which call each other.
#pragma once

extern __device__ int common_offset;

__global__ void defined_elsewhere(int* out);
void launch_other_file(int* out);

template <int Value>
__global__ void in_both_files(int* out) {
  *out = Value;
}
