// The execution model: launches, indices, shared memory, barriers, variables, atomics, printf.
#include <cuda_pipeline.h>
#include <unistd.h>

#include <cassert>
#include <string>

#include "expect.cuh"

__global__ void put(int* out, int value = 7) { *out = value; }
__global__ void put(float* out, float value) { *out = 2 * value; }

template <int Factor, class T, class... Rest>
__global__ void scaled_sum(T* out, Rest... terms) {
  *out = Factor * (terms + ...);
}

__global__ void is_null(int* out, const float* pointer) { *out = pointer == nullptr ? 1 : 2; }

void launches_resolve_like_calls() {
  Buffer<int> whole(5);
  Buffer<float> real(1);
  put<<<1, 1>>>(whole);
  put<<<1, 1>>>(real, 3);
  scaled_sum<10><<<1, 1>>>(whole + 1, 1, short{2}, 'a');
  is_null<<<1, 1>>>(whole + 2, 0);
  void (*chosen)(int*, int) = put;
  chosen<<<1, 1>>>(whole + 3, 4.0);
  const auto nested = [&] {
    put<<<1, 1>>>(whole + 4, 5);
    return whole + 4;
  };
  is_null<<<1, 1>>>(nested(), real);
  EXPECT(whole.read() == (std::vector<int>{7, 1000, 1, 4, 2}));
  EXPECT_EQ(real.read()[0], 6);
}

template <int Count>
struct Numbers {
  int values[Count];
};

struct Counted {
  Counted(int value) : value(value) {}
  __host__ __device__ Counted(const Counted& other) : value(other.value) {}
  int value;
};

template <int Count>
__global__ void change_own_copy(int* out, Numbers<Count> numbers, Counted counted) {
  numbers.values[Count - 1] += threadIdx.x;
  counted.value += threadIdx.x;
  __syncthreads();
  out[threadIdx.x] =
      numbers.values[Count - 1] + numbers.values[threadIdx.x % Count] + counted.value;
}

template <int Count>
void check_argument_of() {
  Numbers<Count> numbers;
  for (int i = 0; i < Count; ++i) numbers.values[i] = 3 * i;
  Buffer<int> out(64);
  change_own_copy<<<1, 64>>>(out.get(), numbers, 1000);
  const std::vector<int> seen = out.read();
  for (int t = 0; t < 64; ++t) EXPECT_EQ(seen[t], 3 * (Count - 1) + 3 * t + 1000 + 2 * t);
}

void each_thread_has_its_own_arguments() {
  check_argument_of<65>();
  check_argument_of<1000>();
}

struct Place {
  uint3 thread, block;
  unsigned threads_y, blocks_z, first_of_warp;
};

__device__ unsigned thread_in_block() {
  return (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
}

__global__ void record_place(Place* places) {
  const dim3 grid = gridDim;
  const unsigned block = (blockIdx.z * grid.y + blockIdx.y) * grid.x + blockIdx.x;
  const unsigned first = __shfl_sync(__activemask(), thread_in_block(), 0);
  places[block * blockDim.x * blockDim.y * blockDim.z + thread_in_block()] = {
      threadIdx, blockIdx, blockDim.y, grid.z, first};
}

void threads_know_their_place_and_warps_span_rows() {
  const dim3 gridDim(2, 3, 2);
  for (const dim3 blockDim : {dim3(1), dim3(45), dim3(5, 7, 3), dim3(1, 1024), dim3(1023),
                              dim3(16, 1, 64), dim3(341, 3)}) {
    const unsigned threads = blockDim.x * blockDim.y * blockDim.z;
    Buffer<Place> places(12 * threads);
    record_place<<<gridDim, blockDim>>>(places);
    const std::vector<Place> seen = places.read();
    for (unsigned i = 0; i < seen.size(); ++i) {
      const unsigned t = i % threads;
      const unsigned b = i / threads;
      const Place expected{
          {t % blockDim.x, t / blockDim.x % blockDim.y, t / blockDim.x / blockDim.y},
          {b % 2, b / 2 % 3, b / 6},
          blockDim.y,
          2,
          t / 32 * 32};
      EXPECT_EQ(std::memcmp(&seen[i], &expected, sizeof expected), 0);
    }
  }
}

template <class T>
__device__ T mirrored(T value) {
  __shared__ T slots[128];
  slots[threadIdx.x] = value;
  __syncthreads();
  return slots[127 - threadIdx.x];
}

__device__ int* dynamic_words() {
  extern __shared__ int words[];
  return words;
}

__global__ void use_shared_memory(int* out, int last_word) {
  __shared__ __align__(256) char aligned[3];
  __shared__ int one;
  int* words = dynamic_words();
  if (threadIdx.x == 0) one = blockIdx.x;
  words[last_word - threadIdx.x] = threadIdx.x;
  const int whole = mirrored<int>(threadIdx.x);
  const float real = mirrored<float>(threadIdx.x + 0.5f);
  const auto narrow = static_cast<unsigned>(__cvta_generic_to_shared(words + last_word));
  int* row = out + 5 * (blockIdx.x * 128 + threadIdx.x);
  row[0] = whole;
  row[1] = 2 * real;
  row[2] = one;
  row[3] = *static_cast<int*>(__cvta_shared_to_generic(narrow - 4 * (threadIdx.x ^ 64)));
  row[4] = __cvta_generic_to_shared(aligned) % 256 == 0 && __isShared(&one) &&
           __isShared(words + last_word) && !__isShared(out);
}

void shared_memory_is_per_block_and_per_declaration() {
  constexpr int kBytes = 60 << 10;
  OK(cudaFuncSetAttribute(use_shared_memory, cudaFuncAttributeMaxDynamicSharedMemorySize, kBytes));
  Buffer<int> out(5 * 128 * 40);
  use_shared_memory<<<40, 128, kBytes>>>(out, kBytes / 4 - 1);
  const std::vector<int> seen = out.read();
  for (int i = 0; i < 128 * 40; ++i) {
    const int t = i % 128;
    const int expected[] = {127 - t, 255 - 2 * t, i / 128, t ^ 64, 1};
    for (int j = 0; j < 5; ++j) EXPECT_EQ(seen[5 * i + j], expected[j]);
  }
}

__global__ void vote_at_barriers(int* out) {
  int* row = out + 5 * threadIdx.x;
  row[0] = __syncthreads_count(threadIdx.x % 3 == 0 ? 8 : 0);
  row[1] = __syncthreads_or(threadIdx.x == 99) != 0;
  row[2] = __syncthreads_or(0);
  row[3] = __syncthreads_and(threadIdx.x + 1) != 0;
  row[4] = __syncthreads_and(threadIdx.x);
}

__global__ void reverse_the_first(int* out, int count) {
  __shared__ int slots[128];
  if (threadIdx.x >= count) return;
  slots[threadIdx.x] = threadIdx.x + 1;
  __syncthreads();
  out[threadIdx.x] = slots[count - 1 - threadIdx.x];
}

void barriers_count_votes() {
  Buffer<int> out(500);
  vote_at_barriers<<<1, 100>>>(out);
  const std::vector<int> seen = out.read();
  const int expected[] = {34, 1, 0, 1, 0};
  for (int i = 0; i < 500; ++i) EXPECT_EQ(seen[i], expected[i % 5]);
}

void barriers_pass_over_threads_that_have_returned() {
  for (int count : {1, 20, 64, 100}) {
    Buffer<int> out(128);
    reverse_the_first<<<1, 128>>>(out, count);
    const std::vector<int> seen = out.read();
    for (int t = 0; t < 128; ++t) EXPECT_EQ(seen[t], t < count ? count - t : 0);
  }
}

__constant__ int weights[4] = {1, 2, 3, 4};
static __device__ int total = 100;
__managed__ int shared_with_host = 5;
namespace other {
__device__ int total = 9;
}

template <class T>
__device__ T seed = T(3);

__global__ void use_variables() {
  atomicAdd(&total, weights[threadIdx.x] * other::total + seed<int>);
  atomicAdd(&shared_with_host, 1);
}

void variables_start_initialised_and_last() {
  shared_with_host += 10;
  use_variables<<<1, 4>>>();
  int seen = 0;
  OK(cudaMemcpyFromSymbol(&seen, total, sizeof seen));
  EXPECT_EQ(seen, 100 + 90 + 12);

  const int last_two[] = {0, 7};
  OK(cudaMemcpyToSymbol(weights, last_two, sizeof last_two, 2 * sizeof(int)));
  void* address = nullptr;
  OK(cudaGetSymbolAddress(&address, other::total));
  put<<<1, 1>>>(static_cast<int*>(address), 2);
  use_variables<<<1, 4>>>();
  OK(cudaMemcpyFromSymbol(&seen, static_cast<const void*>(&total), sizeof seen));
  EXPECT_EQ(seen, 202 + 20 + 12);
  OK(cudaDeviceSynchronize());
  EXPECT_EQ(shared_with_host, 23);

  size_t bytes = 0;
  OK(cudaGetSymbolSize(&bytes, weights));
  EXPECT_EQ(bytes, 16);
  FAILS(cudaMemcpyToSymbol(weights, last_two, sizeof last_two, 12), cudaErrorInvalidValue);
  FAILS(cudaMemcpyToSymbol(failures, last_two, 4), cudaErrorInvalidSymbol);
}

struct Cells {
  int add, sub, min, max, by_cas, by_blocks;
  unsigned up, down, ored, xored, anded, exchanged, displaced;
  unsigned long long wide, wide_max;
  long long wide_min;
  float real;
  double precise;
  unsigned short halves[2];
};

__global__ void contend(Cells* cells) {
  __shared__ int in_block;
  const int id = blockIdx.x * blockDim.x + threadIdx.x;
  if (threadIdx.x == 0) in_block = 0;
  __syncthreads();
  atomicAdd_block(&in_block, 2);
  atomicAdd(&cells->add, 3);
  atomicSub(&cells->sub, 1);
  atomicMin(&cells->min, 5 - id);
  atomicMax_system(&cells->max, id);
  atomicInc(&cells->up, 999);
  atomicDec(&cells->down, 999);
  atomicOr(&cells->ored, 1u << id % 31);
  atomicXor(&cells->xored, id == 77 ? 0 : id);
  atomicAnd(&cells->anded, ~(1u << id % 30));
  atomicAdd(&cells->displaced, atomicExch(&cells->exchanged, id));
  atomicAdd(&cells->wide, 1ull << 31);
  atomicMax(&cells->wide_max, static_cast<unsigned long long>(id) << 49);
  atomicMin(&cells->wide_min, -id * (1ll << 33));
  atomicAdd(&cells->real, 0.5f);
  atomicAdd_system(&cells->precise, 0.25);
  for (int seen = 0, assumed = 1; seen != assumed;) {
    assumed = seen;
    seen = atomicCAS(&cells->by_cas, assumed, assumed + 1);
  }
  for (unsigned short seen = 0, assumed = 1; seen != assumed;) {
    assumed = seen;
    seen = atomicCAS(&cells->halves[id % 2], assumed, static_cast<unsigned short>(assumed + 1));
  }
  __syncthreads();
  if (threadIdx.x == 0) atomicAdd(&cells->by_blocks, in_block);
}

void atomics_lose_no_update() {
  constexpr int kThreads = 1 << 15;
  Buffer<Cells> cells(1);
  OK(cudaMemset(&cells.get()->anded, 0xff, sizeof(unsigned)));
  contend<<<kThreads / 64, 64>>>(cells);
  const Cells c = cells.read()[0];
  EXPECT_EQ(c.add, 3 * kThreads);
  EXPECT_EQ(c.sub, -kThreads);
  EXPECT_EQ(c.min, 6 - kThreads);
  EXPECT_EQ(c.max, kThreads - 1);
  EXPECT_EQ(c.by_cas, kThreads);
  EXPECT_EQ(c.by_blocks, 2 * kThreads);
  EXPECT_EQ(c.up, 768);
  EXPECT_EQ(c.down, 232);
  EXPECT_EQ(c.ored, 0x7fffffffu);
  EXPECT_EQ(c.xored, 77);
  EXPECT_EQ(c.anded, 0xc0000000u);
  EXPECT_EQ(c.displaced + c.exchanged, kThreads / 2 * (kThreads - 1));
  EXPECT_EQ(c.wide, 1ull << 46);
  EXPECT_EQ(c.wide_max, (kThreads - 1ull) << 49);
  EXPECT_EQ(c.wide_min, (1ll - kThreads) * (1ll << 33));
  EXPECT_EQ(c.real, kThreads / 2);
  EXPECT_EQ(c.precise, kThreads / 4);
  EXPECT_EQ(c.halves[0], kThreads / 2);
  EXPECT_EQ(c.halves[1], kThreads / 2);
}

__global__ void sum_in_last_block(volatile int* parts, unsigned* arrivals, int* sum) {
  parts[blockIdx.x] = blockIdx.x;
  __threadfence();
  if (atomicInc(arrivals, gridDim.x) != gridDim.x - 1) return;
  __threadfence();
  for (int block = 0; block < gridDim.x; ++block) *sum += parts[block];
}

void a_fence_publishes_to_the_last_block() {
  Buffer<int> parts(1000);
  Buffer<unsigned> arrivals(1);
  Buffer<int> sum(1);
  sum_in_last_block<<<1000, 1>>>(parts, arrivals, sum);
  EXPECT_EQ(sum.read()[0], 499500);
}

// What `launch` writes to a standard file.
template <class Launch>
std::string text_written(int descriptor, const Launch& launch) {
  std::FILE* file = std::tmpfile();
  const int saved = dup(descriptor);
  std::fflush(nullptr);
  dup2(fileno(file), descriptor);
  launch();
  std::fflush(nullptr);
  dup2(saved, descriptor);
  close(saved);
  std::string text(4096, 0);
  std::rewind(file);
  text.resize(std::fread(text.data(), 1, text.size(), file));
  std::fclose(file);
  return text;
}

__global__ void say(long long wide, const char* nothing) {
  if (threadIdx.x != 3) return;
  printf("plain 100%%\n");
  printf("%u|%-4d|%lld|%#x|%c|%5.2f|%g|%s|%p\n", threadIdx.x, -5, wide, 255, 'w', 2.5f, 1e100,
         wide > 0 ? "yes" : "no", nothing);
}

void printf_formats_as_on_the_host() {
  const std::string text = text_written(STDOUT_FILENO, [] {
    say<<<1, 64>>>(1ll << 40, reinterpret_cast<const char*>(0x10));
    cudaDeviceSynchronize();
  });
  EXPECT(text == "plain 100%\n3|-5  |1099511627776|0xff|w| 2.50|1e+100|yes|0x10\n");
}

__global__ void insist(unsigned limit) { assert(threadIdx.x < limit); }

void a_failed_assert_fails_every_later_call() {
  insist<<<1, 8>>>(8);
  OK(cudaDeviceSynchronize());
  cudaError_t status = cudaSuccess;
  const std::string text = text_written(STDERR_FILENO, [&] {
    insist<<<1, 8>>>(7);
    status = cudaDeviceSynchronize();
  });
  EXPECT_EQ(status, cudaErrorAssert);
  EXPECT(text.find("thread: [7,0,0] Assertion `threadIdx.x < limit` failed") != text.npos);
  void* memory = nullptr;
  FAILS(cudaMalloc(&memory, 1), cudaErrorAssert);
  EXPECT_EQ(cudaDeviceSynchronize(), cudaErrorAssert);
}

__global__ void reverse_pairs(int2* pairs) {
  __shared__ int2 staged[8];
  staged[threadIdx.x] = {-1, -1};
  if (threadIdx.x % 2 == 0) {
    __pipeline_memcpy_async(&staged[threadIdx.x], &pairs[threadIdx.x], 8);
  } else {
    __pipeline_memcpy_async(&staged[threadIdx.x], &pairs[threadIdx.x], 8, 4);
  }
  __pipeline_commit();
  __pipeline_wait_prior(0);
  __syncthreads();
  pairs[threadIdx.x] = staged[7 - threadIdx.x];
}

void pipelined_copies_arrive_with_their_zeros() {
  Buffer<int2> buffer(8);
  OK(cudaMemset(buffer, 1, 8 * sizeof(int2)));
  reverse_pairs<<<1, 8>>>(buffer);
  const std::vector<int2> pairs = buffer.read();
  for (int i = 0; i < 8; ++i) {
    EXPECT_EQ(pairs[i].x, 0x01010101);
    EXPECT_EQ(pairs[i].y, i % 2 * 0x01010101);
  }
}

int main() {
  RUN(launches_resolve_like_calls);
  RUN(each_thread_has_its_own_arguments);
  RUN(threads_know_their_place_and_warps_span_rows);
  RUN(shared_memory_is_per_block_and_per_declaration);
  RUN(pipelined_copies_arrive_with_their_zeros);
  RUN(barriers_count_votes);
  RUN(barriers_pass_over_threads_that_have_returned);
  RUN(variables_start_initialised_and_last);
  RUN(atomics_lose_no_update);
  RUN(a_fence_publishes_to_the_last_block);
  RUN(printf_formats_as_on_the_host);
#ifndef NDEBUG
  RUN(a_failed_assert_fails_every_later_call);
#endif
  return verdict();
}
