// Runs the HIP target's warp functions on a model of one 64-lane wavefront, with a host thread for
// each lane. The model's instructions follow AMD's ISA manual. Built by a plain C++ compiler.
#include <barrier>
#include <bit>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <thread>
#include <vector>

namespace {

constexpr int kLanes = 64;
thread_local int own_lane;
std::barrier in_step(kLanes);
int registers[kLanes];

template <class Read>
auto across_lanes(int value, const Read& read) {
  registers[own_lane] = value;
  in_step.arrive_and_wait();
  const auto result = read();
  in_step.arrive_and_wait();
  return result;
}

unsigned count_below(uint64_t mask) { return std::popcount(mask & ((1ull << own_lane) - 1)); }

int permute(int byte_address, int value) {
  return across_lanes(value, [&] { return registers[byte_address / 4 % kLanes]; });
}

uint64_t compare_unequal(int a, int b) {
  return across_lanes(a != b, [] {
    uint64_t mask = 0;
    for (int lane = 0; lane < kLanes; ++lane) mask |= uint64_t{registers[lane] != 0} << lane;
    return mask;
  });
}

}  // namespace

// NOLINTBEGIN(bugprone-reserved-identifier): these stand in for the compiler's own
#define __builtin_amdgcn_mbcnt_lo(mask, sum) (count_below(mask) + (sum))
#define __builtin_amdgcn_mbcnt_hi(mask, sum) (count_below(uint64_t{mask} << 32) + (sum))
#define __builtin_amdgcn_ds_bpermute permute
#define __builtin_amdgcn_uicmp(a, b, condition) ((condition) == 33 ? compare_unequal(a, b) : 0)

// What the header mentions and the checks never reach.
#define UNREACHED(...) (std::abort(), 0)
#define __builtin_amdgcn_fence UNREACHED
#define __builtin_amdgcn_s_barrier UNREACHED
#define __builtin_amdgcn_wave_barrier UNREACHED
#define __builtin_amdgcn_workitem_id_x UNREACHED
#define __builtin_amdgcn_workitem_id_y UNREACHED
#define __builtin_amdgcn_workitem_id_z UNREACHED
#define __builtin_amdgcn_workgroup_size_x UNREACHED
#define __builtin_amdgcn_workgroup_size_y UNREACHED
#define __builtin_amdgcn_is_shared UNREACHED
#define __builtin_amdgcn_dispatch_ptr UNREACHED
#define __builtin_amdgcn_groupstaticsize UNREACHED
#define __builtin_amdgcn_s_memrealtime UNREACHED
#define __builtin_readcyclecounter UNREACHED
#define __hip_atomic_store UNREACHED
#define __hip_atomic_fetch_add UNREACHED
#define __HIP_MEMORY_SCOPE_WORKGROUP 0
#define __HIP_MEMORY_SCOPE_AGENT 0
#define __HIP_MEMORY_SCOPE_SYSTEM 0
#define __HIP_PLATFORM_AMD__
#define __host__
#define __device__
// NOLINTEND(bugprone-reserved-identifier)

#include <weft_port/common/warp.h>

#define CHECK(condition)                                          \
  if (!(condition)) {                                             \
    std::printf("FAILED in lane %d: %s\n", own_lane, #condition); \
    std::fflush(stdout);                                          \
    std::_Exit(EXIT_FAILURE);                                     \
  }

void check_lane(int thread) {
  own_lane = thread;
  constexpr int kWidth = WEFT_PORT_WARP_SIZE == 0 ? kLanes : WEFT_PORT_WARP_SIZE;
  constexpr uint64_t kAll = ~uint64_t{0} >> (64 - kWidth);
  const int lane = thread % kWidth;
  const int first = thread - lane;
  const bool has_thread_53 = first == 53 / kWidth * kWidth;
  CHECK(weft_port::lane_id() == lane);
  CHECK(__shfl_sync(kAll, thread, 3) == first + 3);
  CHECK(__shfl_sync(kAll, thread, kWidth + 1) == first + 1);
  CHECK(__shfl_sync(kAll, thread, 1, 8) == thread / 8 * 8 + 1);
  CHECK(__shfl_up_sync(kAll, thread, 2) == (lane < 2 ? thread : thread - 2));
  CHECK(__shfl_down_sync(kAll, thread, 2) == (lane >= kWidth - 2 ? thread : thread + 2));
  CHECK(__shfl_xor_sync(kAll, thread + 0.1, 5) == (thread ^ 5) + 0.1);
  CHECK(__activemask() == kAll);
  CHECK(__ballot_sync(kAll, thread == 53) == (has_thread_53 ? 1ull << 53 % kWidth : 0));
  CHECK(__all_sync(kAll, thread != 53) == !has_thread_53);
  CHECK(__match_any_sync(kAll, thread / 4) == 0xfull << lane / 4 * 4);
  CHECK(__reduce_add_sync(kAll, thread) == kWidth * first + kWidth * (kWidth - 1) / 2);
}

int main() {
  std::vector<std::thread> lanes;
  lanes.reserve(kLanes);
  for (int lane = 0; lane < kLanes; ++lane) lanes.emplace_back(check_lane, lane);
  for (std::thread& lane : lanes) lane.join();
  std::puts("PASSED");
}
