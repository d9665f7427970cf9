// Everyday CUDA that loses stores or hangs on SYCL unless it is rewritten. Of 128 threads only the
// first 40 stay, so that one warp is split and two leave wholly.
#include "check.cuh"

constexpr int kThreads = 128;
constexpr int kStaying = 40;

__global__ void reverse(int* out, int n) {
  __shared__ int tile[kThreads];
  const int i = threadIdx.x;
  if (i >= n) return;  // The comment stays.
  tile[i] = i + out[i];
  __syncthreads();
  out[i] = tile[n - 1 - i];
}

// Threads that have left would read far outside `out`.
template <class T>
__global__ void sum_in_a_loop(T* out, int n) {
  __shared__ T tile[kThreads];
  const int i = threadIdx.x;
  tile[i] = 0;
  if (i >= n) {
    out[i] = -1;
    return;
  }
  const T* source = out + (i < n ? i : i * 1000000000ll);
  auto own = *source + i;
  int2 pair = {source[0], 1};
  tile[i] = own * pair.y;
  __syncthreads();
#pragma unroll
  for (int step = 32; step > 0; step /= 2) {
    if (i < step) tile[i] += tile[i + step];
    __syncthreads();
  }
  out[i] = tile[0];
}

__global__ void leave_from_a_search(int* out, int n) {
  __shared__ int tile[kThreads];
  for (int j = n; j < kThreads; ++j) {
    if (j == threadIdx.x) return;
    out[threadIdx.x] += 1;
  }
  tile[threadIdx.x] = threadIdx.x;
  __syncthreads();
  out[threadIdx.x] = tile[(threadIdx.x + 35) % n];
}

__global__ void leave_round_by_round(int* out) {
  __shared__ int tile[kThreads];
  int alive = kThreads;
  tile[threadIdx.x] = 1;
  while (alive > 1) {
    __syncthreads();
    alive /= 2;
    if (threadIdx.x >= alive) return;
    tile[threadIdx.x] += tile[threadIdx.x + alive];
    out[threadIdx.x] = tile[threadIdx.x];
  }
}

__global__ void wait_in_one_arm(int* out, int n) {
  __shared__ int tile[kThreads];
  if (threadIdx.x < n) {
    tile[threadIdx.x] = threadIdx.x;
    __syncthreads();
    out[threadIdx.x] = tile[n - 1 - threadIdx.x];
  } else {
    out[threadIdx.x] = -1;
  }
}

__global__ void wait_in_both_arms(int* out) {
  __shared__ int tile[kThreads];
  const int i = threadIdx.x;
  if (i < 64) {
    const int low = i + out[i];
    tile[i] = low;
    __syncthreads();
    out[i] = tile[i + 64] + low;
  } else {
    tile[i] = 2 * i;
    __syncthreads();
    out[i] = tile[i - 64];
  }
}

__global__ void stride_unevenly(int* out, int n) {
  __shared__ int tile[kThreads];
  for (int i = threadIdx.x; i < n; i += blockDim.x) {
    tile[threadIdx.x] = i;
    __syncthreads();
    out[i] = tile[threadIdx.x ^ 33];
    __syncthreads();
  }
}

__global__ void break_and_continue(int* out, int n) {
  __shared__ int tile[kThreads];
  if (threadIdx.x >= n) return;
  for (int round = 0;; ++round) {
    if (round == 1) continue;
    if (round == 4) break;
    tile[threadIdx.x] = round;
    __syncthreads();
    out[threadIdx.x] += tile[n - 1 - threadIdx.x];
    __syncthreads();
  }
  out[threadIdx.x] += 100;
}

__global__ void skip_a_turn(int* out, int n) {
  __shared__ int tile[kThreads];
  for (int round = 1; round <= 2; ++round) {
    if (threadIdx.x >= n) continue;
    tile[threadIdx.x] = round;
    __syncthreads();
    out[threadIdx.x] += tile[n - 1 - threadIdx.x];
    __syncthreads();
  }
}

__global__ void vote(int* out, int n) {
  if (threadIdx.x >= n) return;
  const int odd = __syncthreads_count(threadIdx.x % 2);
  if (__syncthreads_and(threadIdx.x < n)) out[threadIdx.x] = odd;
}

__device__ int global_index() { return blockIdx.x * blockDim.x + threadIdx.x; }
__device__ void wait_for_block() { __syncthreads(); }

__device__ void reverse_below(int* out, int i, int n) {
  __shared__ int tile[kThreads];
  if (i >= n) return;
  tile[i] = i;
  wait_for_block();
  out[i] = tile[n - 1 - i];
}

__global__ void leave_in_a_helper(int* out, int n) { reverse_below(out, global_index(), n); }

template <class T>
__device__ T block_sum(T value, int count) {
  __shared__ T parts[kThreads];
  parts[threadIdx.x] = value;
  __syncthreads();
  T sum = 0;
  for (int i = 0; i < count; ++i) sum += parts[i];
  __syncthreads();
  return sum;
}

__device__ int block_mean(int value, int count) { return block_sum(value, count) / count; }

__device__ void add_sum(int* to, int count) { *to += block_sum(1, count); }

__global__ void leave_before_a_call(int* out, int n) {
  const long long i = threadIdx.x < n ? threadIdx.x : threadIdx.x * 1000000000ll;
  if (i >= n) return;
  add_sum(out + i, n);
  out[i] += block_mean(2 * i, n) + block_sum(out[i], n);
}

__global__ void leave_by_an_alias(int* out, int n) {
  __shared__ int tile[kThreads];
  int index = 0;
  int* alias = &index;
  *alias = threadIdx.x;
  if (index >= n) return;
  tile[index] = index;
  __syncthreads();
  out[index] = tile[n - 1 - index];
}

__global__ void count_under_a_lock(int* out) {
  while (atomicCAS(&out[1], 0, 1) != 0) {
  }
  __threadfence();
  *(volatile int*)out += 1;
  __threadfence();
  atomicExch(&out[1], 0);
}

struct Lock {
  int* word;
  __device__ void lock() {
    int was_taken;
    do {
      was_taken = atomicCAS(word, 0, 1);
    } while (was_taken);
    __threadfence();
  }
  __device__ void unlock() {
    __threadfence();
    atomicExch(word, 0);
  }
};

__global__ void count_under_a_lock_object(int* out) {
  Lock guard{out + 1};
  guard.lock();
  *(volatile int*)out += 1;
  guard.unlock();
}

#define ON(kernel, ...) [](int* out) { kernel<<<1, kThreads>>>(__VA_ARGS__); }

int main() {
  const auto reversed = [](int i) { return i < kStaying ? kStaying - 1 - i : 0; };
  check("return", kThreads, ON(reverse, out, kStaying), reversed);
  check("return in a helper", kThreads, ON(leave_in_a_helper, out, kStaying), reversed);
  check("return by an alias", kThreads, ON(leave_by_an_alias, out, kStaying), reversed);
  check("return before a call", kThreads, ON(leave_before_a_call, out, kStaying),
        [](int i) { return i < kStaying ? kStaying + (kStaying - 1) + kStaying * kStaying : 0; });
  check("return before a loop", kThreads, ON(sum_in_a_loop<int>, out, kStaying),
        [](int i) { return i < kStaying ? kStaying * (kStaying - 1) / 2 : -1; });
  check("return from a search", kThreads, ON(leave_from_a_search, out, kStaying),
        [](int i) { return i < kStaying ? (i + 35) % kStaying : i - kStaying; });
  check("return inside a loop", kThreads, ON(leave_round_by_round, out), [](int i) {
    int sum = 0;
    for (int alive = kThreads / 2; alive > i; alive /= 2) sum = kThreads / alive;
    return sum;
  });
  check("one arm", kThreads, ON(wait_in_one_arm, out, kStaying),
        [](int i) { return i < kStaying ? kStaying - 1 - i : -1; });
  check("both arms", kThreads, ON(wait_in_both_arms, out),
        [](int i) { return i < 64 ? 2 * (i + 64) + i : i - 64; });
  check("uneven loop", 192, ON(stride_unevenly, out, 192), [](int i) { return i ^ 33; });
  check("break and continue", kThreads, ON(break_and_continue, out, kStaying),
        [](int i) { return i < kStaying ? 105 : 0; });
  check("continue", kThreads, ON(skip_a_turn, out, kStaying),
        [](int i) { return i < kStaying ? 3 : 0; });
  check("votes", kThreads, ON(vote, out, kStaying),
        [](int i) { return i < kStaying ? kStaying / 2 : 0; });
  const auto counted = [](int i) { return i == 0 ? 4 * kThreads : 0; };
  check("lock", 2, [](int* out) { count_under_a_lock<<<4, kThreads>>>(out); }, counted);
  check(
      "lock object", 2, [](int* out) { count_under_a_lock_object<<<4, kThreads>>>(out); }, counted);
  return failures;
}
