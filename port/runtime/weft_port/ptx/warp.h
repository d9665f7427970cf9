// Shuffles, votes, matches and reductions. Their masks have 32 bits, so they trap in a warp of any
// other width.
#pragma once

#include "registers.h"

namespace weft_port::ptx {

__device__ inline void require_32_lanes() {
  if (warp_size() != 32) weft_port::trap();
}

__device__ inline uint32_t members_of(Reg mask) {
  require_32_lanes();
  return read<kU32>(mask);
}

template <Form F>
__device__ void bar_warp_sync(Reg) {
  warp_barrier();
}

template <Form F>
__device__ uint32_t activemask() {
  require_32_lanes();
  return ballot(true);
}

// Bits 8 to 12 of `control` split the warp into segments, and bits 0 to 4 clamp the source lane.
template <Form F>
__device__ Vector<uint32_t, 2> shfl(Reg value, Reg lane_operand, Reg control, Reg) {
  require_32_lanes();
  constexpr bool kGoesUp = F.has("up");
  const int lane = lane_id();
  const int b = lane_operand.word & 31;
  const int segment = control.word >> 8 & 31;
  const int bound = (lane & segment) | (control.word & 31 & ~segment);
  int source = (lane & segment) | (b & ~segment);
  if constexpr (kGoesUp) source = lane - b;
  if constexpr (F.has("down")) source = lane + b;
  if constexpr (F.has("bfly")) source = lane ^ b;
  const bool in_range = kGoesUp ? source >= bound : source <= bound;
  return {{shuffle(read<kU32>(value), in_range ? source : lane), in_range}};
}

template <Form F>
__device__ uint32_t vote(bool predicate, Reg mask) {
  const uint32_t yes = ballot(predicate) & members_of(mask);
  if constexpr (F.has("ballot")) return yes;
  if constexpr (F.has("any")) return yes != 0;
  const uint32_t no = ballot(!predicate) & members_of(mask);
  if constexpr (F.has("all")) return no == 0;
  return yes == 0 || no == 0;
}

template <Form F>
__device__ auto match(Reg value, Reg mask) {
  const uint32_t same = __match_any_sync(members_of(mask), mov<F>(value));
  if constexpr (F.has("any")) {
    return same;
  } else {
    const bool all = same == (ballot(true) & members_of(mask));
    return Vector<uint32_t, 2>{{all ? same : 0, all}};
  }
}

template <Form F>
__device__ Result<F> redux(Reg value, Reg mask) {
  const Result<F> own = mov<F>(value);
  if constexpr (F.has("add")) {
    return __reduce_add_sync(members_of(mask), own);
  } else if constexpr (F.has("min")) {
    return __reduce_min_sync(members_of(mask), own);
  } else if constexpr (F.has("max")) {
    return __reduce_max_sync(members_of(mask), own);
  } else if constexpr (F.has("and")) {
    return __reduce_and_sync(members_of(mask), own);
  } else if constexpr (F.has("or")) {
    return __reduce_or_sync(members_of(mask), own);
  } else {
    return __reduce_xor_sync(members_of(mask), own);
  }
}

template <Form F>
__device__ Vector<uint32_t, 2> elect(Reg mask) {
  const uint32_t leader = __builtin_ctzll(ballot(true) & members_of(mask));
  return {{leader, leader == static_cast<uint32_t>(lane_id())}};
}

}  // namespace weft_port::ptx
