// A small CUDA program to try weft-port on. See docs/port.md.
#include <cstdio>

__global__ void saxpy(int count, float a, const float* x, float* y) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < count) y[i] += a * x[i];
}

int main() {
  constexpr int kCount = 1000;
  float* x = nullptr;
  float* y = nullptr;
  if (cudaMallocManaged(&x, kCount * sizeof(float)) != cudaSuccess ||
      cudaMallocManaged(&y, kCount * sizeof(float)) != cudaSuccess) {
    std::puts(cudaGetErrorString(cudaGetLastError()));
    return 1;
  }
  for (int i = 0; i < kCount; ++i) {
    x[i] = i;
    y[i] = 1;
  }
  saxpy<<<(kCount + 255) / 256, 256>>>(kCount, 2, x, y);
  cudaDeviceSynchronize();
  const float last = y[kCount - 1];
  std::printf("2 * 999 + 1 = %g\n", last);
  cudaFree(x);
  cudaFree(y);
  return last == 1999 ? 0 : 1;
}
