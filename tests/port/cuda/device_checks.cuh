// Checks that a kernel makes itself.
#pragma once

#include "expect.cuh"

// In a kernel with the parameter `int* failed_lines`.
#define CHECK(...) (void)((__VA_ARGS__) ? 0 : ++failed_lines[__LINE__])

// Hides a constant, so that the device computes the result and not the compiler.
template <class T>
__device__ T hidden(T value) {
  volatile T copy = value;
  return copy;
}

inline void run_checks(void (*kernel)(int*), dim3 blocks = 1, dim3 threads = 1) {
  constexpr int kMostLines = 1000;
  Buffer<int> failed_lines(kMostLines);
  kernel<<<blocks, threads>>>(failed_lines);
  const std::vector<int> failed = failed_lines.read();
  for (int line = 0; line < kMostLines; ++line) expect_equal(!failed[line], true, "CHECK", line);
}

template <class T>
void upload(const Buffer<T>& buffer, const std::vector<T>& values) {
  OK(cudaMemcpy(buffer.get(), values.data(), values.size() * sizeof(T), cudaMemcpyHostToDevice));
}
