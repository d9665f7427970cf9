// Runs a kernel on zeroed managed memory, and compares each word with a formula.
#pragma once

#include <cstdio>

inline int failures = 0;

template <class Launch, class Expected>
void check(const char* name, int count, const Launch& launch, const Expected& expected) {
  int* out = nullptr;
  cudaMallocManaged(&out, count * sizeof(int));
  for (int i = 0; i < count; ++i) out[i] = 0;
  launch(out);
  int wrong = cudaGetLastError() != cudaSuccess || cudaDeviceSynchronize() != cudaSuccess;
  for (int i = 0; i < count; ++i) {
    if (out[i] == expected(i) || ++wrong > 2) continue;
    std::printf("%s: out[%d] is %d, not %d\n", name, i, out[i], expected(i));
  }
  std::printf("%s %s\n", wrong ? "FAILED" : "ok", name);
  failures += wrong > 0;
  cudaFree(out);
}
