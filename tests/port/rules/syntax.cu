// The ways in which people write launches, kernels and variables. It is built with library.cu.
#include <cuda_runtime.h>

#include <cassert>

#include "check.cuh"

__device__ int tripled(int x);  // In library.cu.

namespace space {
template <class T, int N>
__global__ void fill(T* out, int value = N) {
  out[threadIdx.x] = value;
}
__constant__ int table[4] = {1, 2, 3, 4};
}  // namespace space

template <class... Values>
__global__ void add_up(int* out, int, Values... values) {
  out[threadIdx.x] = (values + ...);
}

#define DEFINE_KERNEL(name, op)                      \
  __global__ void name##_kernel(int* out, int by) {  \
    __shared__ int name##_tile[4];                   \
    name##_tile[threadIdx.x] = threadIdx.x op by;    \
    __syncthreads();                                 \
    out[threadIdx.x] = name##_tile[3 - threadIdx.x]; \
  }
DEFINE_KERNEL(add, +)
DEFINE_KERNEL(multiply, *)

#define LAUNCH(name, ...) name##_kernel<<<1, min(4, 9)>>>(__VA_ARGS__)
#define LAUNCHER(kernel) kernel<<<1, 4>>>
#define SHAPE(blocks, threads) <<<blocks, threads>>>
#define SHARED __shared__
#define ENTRY(i) space::table[i]

__device__ int counter = 5, other_counter;
__managed__ int managed = 7;
__shared__ int everywhere[4];
extern __shared__ int dynamic_everywhere[];

__global__ void use_variables(int* out) {
  const int i = threadIdx.x;
  everywhere[i] = ENTRY(i);
  dynamic_everywhere[i] = counter + other_counter + managed;
  __syncthreads();
  out[i] = everywhere[3 - i] + dynamic_everywhere[3 - i];
}

__global__ void declare_shared(int* out) {
  static volatile __shared__ int first, *pointer, grid[2][2];
  __shared__ __align__(64) char aligned[3];
  SHARED int2 pairs[4];
  extern __shared__ __align__(16) short rows[][2];
  const int i = threadIdx.x;
  if (i == 0) first = 10, pointer = &first;
  grid[i / 2][i % 2] = i;
  rows[i][1] = 100;
  [=] { pairs[i].y = 1000; }();
  __syncthreads();
  out[i] = *pointer + grid[1][1] + rows[3 - i][1] + pairs[3 - i].y + sizeof(grid) +
           reinterpret_cast<size_t>(aligned) % 64;
}

__device__ __noinline__ int by_pass() {
#ifdef __CUDA_ARCH__
  return tripled(2);
#else
  return -1;
#endif
}

template <class Function>
__device__ int result_of(const Function& function) {
  return function();
}

__global__ void call_another_file(int* out) { out[threadIdx.x] = result_of(by_pass); }

#if __CUDACC_VER_MAJOR__ >= 9
__global__ void read_counter(int* out) { *out = counter; }
#endif

#define ADD(sum, x) asm("add.u32 %0, %0, %1;" : "+r"(sum) : "r"(x))
#define APPLY(op, x, ...)                           \
  do {                                              \
    asm(op " %0, %0, %1;" : "+r"(x) : __VA_ARGS__); \
    ADD(x, counter);                                \
    assert(x > 0);                                  \
  } while (0)

template <int Shift>
__global__ void assemble_in_macros(int* out) {
  int x = threadIdx.x;
  ADD(x, ENTRY(0));
  APPLY("shl.b32", x, "n"(Shift));
  APPLY("sub.s32", x, "r"(- -x / 2));
  out[threadIdx.x] = x;
}

auto all(int value) {
  return [value](int) { return value; };
}

// clang-format off
void launch_in_many_ways() {
  check("template", 4, [](int* out) { ::space::fill<int, (3 > 2) + 1><<<1, 4>>>(out); }, all(2));
  check("pack", 4, [](int* out) { if (out) add_up<<<dim3(1), 8 >> 1>>>(out, 0, 1, 2, 3); }, all(6));
  check("spaced", 4, [](int* out) { space::fill<int, 8> << <1, 4 >> > (out); }, all(8));
  check("pointer", 4, [](int* out) {
    void (*kernels[])(int*, int) = {space::fill<int, 0>};
    if (!out) return; else (*kernels[0])<<<1, 4, 0, 0>>>(out, 9);
  }, all(9));
  check("address", 4, [](int* out) {
    int value = 3;
    void* arguments[] = {&out, &value};
    cudaLaunchKernel((void*)space::fill<int, 1>, 1, 4, arguments, 0, 0);
  }, all(3));
  check("macro", 4, [](int* out) { LAUNCH(add, out, 5); }, [](int i) { return 8 - i; });
  check("open macro", 4, [](int* out) { LAUNCHER(multiply_kernel)(out, 5); },
        [](int i) { return 15 - 5 * i; });
  check("shape macro", 4, [](int* out) { add_kernel SHAPE(1, 4)(out, 1); },
        [](int i) { return 4 - i; });
}
// clang-format on

int main() {
  launch_in_many_ways();
  const int twenty = 20;
  cudaMemcpyToSymbol(other_counter, &twenty, sizeof twenty);
  managed += 100;
  check(
      "variables", 4, [](int* out) { use_variables<<<1, 4, 16>>>(out); },
      [](int i) { return 4 - i + 5 + 20 + 107; });
  check("shared", 4, [](int* out) { declare_shared<<<1, 4, 16>>>(out); }, all(1113 + 16));
  check("version", 1, [](int* out) { read_counter<<<1, 1>>>(out); }, all(5));
  check("another file", 4, [](int* out) { call_another_file<<<1, 4>>>(out); }, all(6));
  check(
      "asm in macros", 4, [](int* out) { assemble_in_macros<2><<<1, 4>>>(out); },
      [](int i) { return (4 * (i + 1) + 5 + 1) / 2 + 5; });
  return failures;
}
