// What the self-checking programs for the execution model and the runtime API share.
#pragma once

#include <cuda_runtime.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <vector>

inline int failures = 0;

inline void expect_equal(double actual, double expected, const char* what, int line) {
  if (actual == expected) return;
  if (++failures > 20) return;
  std::printf("FAILED at line %d: %s is %.17g, not %.17g\n", line, what, actual, expected);
}

#define EXPECT_EQ(actual, expected) expect_equal((actual), (expected), #actual, __LINE__)
#define EXPECT(condition) EXPECT_EQ(static_cast<bool>(condition), true)
#define OK(call) EXPECT_EQ(call, cudaSuccess)

// The error is also the last error, which this clears.
#define FAILS(call, error)                \
  do {                                    \
    EXPECT_EQ(call, error);               \
    EXPECT_EQ(cudaGetLastError(), error); \
  } while (false)

// An array on the device. It starts as zeros.
template <class T>
class Buffer {
 public:
  explicit Buffer(size_t count) : count_(count) {
    OK(cudaMalloc(&data_, count * sizeof(T)));
    OK(cudaMemset(data_, 0, count * sizeof(T)));
    OK(cudaDeviceSynchronize());
  }
  Buffer(const Buffer&) = delete;
  ~Buffer() { cudaFree(data_); }

  operator T*() const { return data_; }
  T* get() const { return data_; }

  std::vector<T> read() const {
    OK(cudaGetLastError());
    std::vector<T> values(count_);
    OK(cudaMemcpy(values.data(), data_, count_ * sizeof(T), cudaMemcpyDeviceToHost));
    return values;
  }

 private:
  T* data_ = nullptr;
  size_t count_;
};

#define RUN(test)                                                        \
  do {                                                                   \
    const int before = failures;                                         \
    test();                                                              \
    std::printf("%s %s\n", failures == before ? "ok" : "FAILED", #test); \
    std::fflush(stdout);                                                 \
  } while (false)

inline int verdict() {
  std::puts(failures == 0 ? "PASSED" : "FAILED");
  return failures == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
