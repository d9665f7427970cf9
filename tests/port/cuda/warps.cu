// Shuffles, votes, match and reduce, written for any width. Prints the width that it ran at.
#include <algorithm>
#include <cstdint>
#include <type_traits>

#include "expect.cuh"

// NVIDIA has no warp of 64, so nvcc would warn that its masks are cut short.
#ifdef __NVCC__
#pragma nv_diag_suppress 69
#endif

enum Result {
  kWidth,
  kIndexed,
  kUp,
  kDown,
  kXor,
  kWide,
  kBallot,
  kVotes,
  kActive,
  kInBranch,
  kMatchAny,
  kMatchAll,
  kSum,
  kSumOfHalf,
  kLeast,
  kOr,
  kThroughMemory,
  kFromOneLane,
  kInOneWarp,
  kResults
};

constexpr int kThreads = 128;

__host__ __device__ int value_of(int thread) { return thread * 37 % 101 - 50; }

template <int Width>
__global__ void exercise(long long* out) {
  using Mask = std::conditional_t<(Width > 32), uint64_t, uint32_t>;
  constexpr Mask kAll = ~Mask{0} >> (8 * sizeof(Mask) - Width);
  constexpr Mask kOdd = kAll / 3 * 2;
  constexpr Mask kLow = kAll >> Width / 2;
  __shared__ int slots[kThreads];
  const int lane = threadIdx.x % warpSize;
  const int value = value_of(threadIdx.x);
  long long* row = out + threadIdx.x * kResults;

  row[kWidth] = warpSize;
  row[kIndexed] = __shfl_sync(kAll, value, lane + 3, 8);
  row[kUp] = __shfl_up_sync(kAll, static_cast<float>(value), 3, 8);
  row[kDown] = __shfl_down_sync(kAll, value, 5);
  row[kXor] = __shfl_xor_sync(kAll, value, 9, 8);
  row[kWide] = __shfl_xor_sync(kAll, value * (1ll << 35) + lane, Width / 2);
  row[kBallot] = __ballot_sync(kAll, value > 0);
  row[kVotes] = __any_sync(kAll, lane == 9) + 2 * __any_sync(kAll, 0) + 4 * __all_sync(kAll, 5) +
                8 * __all_sync(kAll, lane) + 16 * __uni_sync(kAll, 0) + 32 * __uni_sync(kAll, lane);
  if (lane % 2 == 1) {
    __syncwarp(kOdd);
    row[kActive] = __activemask() & ~kOdd;
    row[kInBranch] = __shfl_xor_sync(kOdd, value, 2) + 1000 * __all_sync(kOdd, lane % 2);
  }
  row[kMatchAny] = __match_any_sync(kAll, value % 3);
  int same = 0;
  int differ = 0;
  row[kMatchAll] = __match_all_sync(kAll, 0.5, &same) ^ __match_all_sync(kAll, lane, &differ);
  row[kMatchAll] -= (same != 0) + 2 * (differ != 0);
  row[kSum] = __reduce_add_sync(kAll, value);
  row[kSumOfHalf] = __reduce_add_sync(lane < Width / 2 ? kLow : kAll ^ kLow, value);
  row[kLeast] = __reduce_min_sync(kAll, value);
  row[kOr] = __reduce_or_sync(kAll, 1u << (value & 15));
  slots[threadIdx.x] = value;
  __syncwarp();
  row[kThroughMemory] = slots[threadIdx.x ^ (Width - 1)];

  int total = 0;
  for (int turn = 0; turn < 4; ++turn) {
    __syncwarp();
    if (lane == Width - 1) slots[threadIdx.x / Width * Width] = value + turn;
    __syncwarp();
    total += slots[threadIdx.x / Width * Width];
  }
  row[kFromOneLane] = total;

  __syncthreads();
  if (threadIdx.x < Width / 2) {
    slots[lane] = 2 * value;
    __syncwarp(kLow);
    row[kInOneWarp] = slots[lane ^ 1];
  }
}

void check_thread(const long long* row, int thread, int width) {
  const int lane = thread % width;
  const auto at = [&](int other) { return value_of(thread - lane + other); };
  uint64_t positive = 0;
  uint64_t alike = 0;
  int sum = 0;
  int sum_of_half = 0;
  int least = at(0);
  unsigned ored = 0;
  for (int other = 0; other < width; ++other) {
    positive |= uint64_t{at(other) > 0} << other;
    alike |= uint64_t{at(other) % 3 == at(lane) % 3} << other;
    sum += at(other);
    if (2 * other / width == 2 * lane / width) sum_of_half += at(other);
    least = std::min(least, at(other));
    ored |= 1u << (at(other) & 15);
  }
  EXPECT_EQ(row[kWidth], width);
  EXPECT_EQ(row[kIndexed], at(lane / 8 * 8 + (lane + 3) % 8));
  EXPECT_EQ(row[kUp], at(lane % 8 < 3 ? lane : lane - 3));
  EXPECT_EQ(row[kDown], at(lane + 5 < width ? lane + 5 : lane));
  EXPECT_EQ(row[kXor], at(lane & 8 ? lane ^ 9 : lane));
  EXPECT_EQ(row[kWide], at(lane ^ width / 2) * (1ll << 35) + (lane ^ width / 2));
  EXPECT_EQ(row[kBallot] ^ positive, 0);
  EXPECT_EQ(row[kVotes], 1 + 4 + 16);
  EXPECT_EQ(row[kActive], 0);
  EXPECT_EQ(row[kInBranch], lane % 2 == 1 ? at(lane ^ 2) + 1000 : 0);
  EXPECT_EQ(row[kMatchAny] ^ alike, 0);
  EXPECT_EQ((row[kMatchAll] + 1) ^ (~uint64_t{0} >> (64 - width)), 0);
  EXPECT_EQ(row[kSum], sum);
  EXPECT_EQ(row[kSumOfHalf], sum_of_half);
  EXPECT_EQ(row[kLeast], least);
  EXPECT_EQ(row[kOr], ored);
  EXPECT_EQ(row[kThroughMemory], at(width - 1 - lane));
  EXPECT_EQ(row[kFromOneLane], 4 * at(width - 1) + 6);
  EXPECT_EQ(row[kInOneWarp], thread < width / 2 ? 2 * at(lane ^ 1) : 0);
}

void lanes_exchange_values() {
  int width = 0;
  OK(cudaDeviceGetAttribute(&width, cudaDevAttrWarpSize, 0));
  std::printf("%d lanes\n", width);
  Buffer<long long> out(kThreads * kResults);
  const auto kernel = width == 16 ? exercise<16> : width == 32 ? exercise<32> : exercise<64>;
  kernel<<<1, kThreads>>>(out);
  const std::vector<long long> seen = out.read();
  for (int thread = 0; thread < kThreads; ++thread) {
    check_thread(&seen[thread * kResults], thread, width);
  }
}

int main() {
  RUN(lanes_exchange_values);
  return verdict();
}
