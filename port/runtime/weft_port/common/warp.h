// CUDA's warp functions, over the target's `shuffle` and `ballot`. Lanes run in step on both
// targets, so a mask only says whose values count.
#pragma once

#include <cstdint>
#include <type_traits>

#include "primitives.h"

namespace weft_port {

// A bit for each lane.
using LaneMask = std::conditional_t<WEFT_PORT_WARP_SIZE == 16 || WEFT_PORT_WARP_SIZE == 32,
                                    unsigned, unsigned long long>;

namespace detail {

// Small integers are promoted, as CUDA's overloads do. Any other type moves as it is.
template <class T>
using Shuffled = std::conditional_t<std::is_integral_v<T> && sizeof(T) < sizeof(int), int, T>;

__device__ inline int first_of_segment(int width) { return lane_id() & ~(width - 1); }

__device__ inline LaneMask ballot_among(uint64_t mask, bool predicate) {
  return static_cast<LaneMask>(ballot(predicate) & mask);
}

// Each lane may pass its own mask, so every lane visits all the active ones.
template <class T, class Visit>
__device__ void visit_lanes(uint64_t mask, T value, const Visit& visit) {
  for (uint64_t rest = ballot(true); rest != 0; rest &= rest - 1) {
    const int lane = __builtin_ctzll(rest);
    const T other = shuffle(value, lane);
    if (mask >> lane & 1) visit(lane, other);
  }
}

template <class T, class Join>
__device__ T reduce_among(uint64_t mask, T value, const Join& join) {
  const uint64_t all = ~uint64_t{0} >> (64 - warp_size());
  if (ballot((mask & all) == all) == all) {
    for (int distance = warp_size() / 2; distance > 0; distance /= 2) {
      value = join(value, shuffle(value, lane_id() ^ distance));
    }
    return value;
  }
  T result = value;
  visit_lanes(mask, value, [&](int lane, T other) {
    if (lane != lane_id()) result = join(result, other);
  });
  return result;
}

}  // namespace detail
}  // namespace weft_port

template <class T>
__device__ weft_port::detail::Shuffled<T> __shfl_sync(uint64_t, T value, int source,
                                                      int width = weft_port::warp_size()) {
  const int first = weft_port::detail::first_of_segment(width);
  return weft_port::shuffle(value, first + (source & (width - 1)));
}

template <class T>
__device__ weft_port::detail::Shuffled<T> __shfl_up_sync(uint64_t, T value, unsigned delta,
                                                         int width = weft_port::warp_size()) {
  const int lane = weft_port::lane_id();
  const int source = lane - static_cast<int>(delta & (weft_port::warp_size() - 1));
  const bool is_inside = source >= weft_port::detail::first_of_segment(width);
  return weft_port::shuffle(value, is_inside ? source : lane);
}

template <class T>
__device__ weft_port::detail::Shuffled<T> __shfl_down_sync(uint64_t, T value, unsigned delta,
                                                           int width = weft_port::warp_size()) {
  const int lane = weft_port::lane_id();
  const int source = lane + static_cast<int>(delta & (weft_port::warp_size() - 1));
  const bool is_inside = source < weft_port::detail::first_of_segment(width) + width;
  return weft_port::shuffle(value, is_inside ? source : lane);
}

// A lane may read an earlier segment, but not a later one.
template <class T>
__device__ weft_port::detail::Shuffled<T> __shfl_xor_sync(uint64_t, T value, int lane_xor,
                                                          int width = weft_port::warp_size()) {
  const int lane = weft_port::lane_id();
  const int source = lane ^ (lane_xor & (weft_port::warp_size() - 1));
  const bool is_inside = source < weft_port::detail::first_of_segment(width) + width;
  return weft_port::shuffle(value, is_inside ? source : lane);
}

__device__ inline void __syncwarp(uint64_t = ~uint64_t{0}) { weft_port::warp_barrier(); }

__device__ inline weft_port::LaneMask __activemask() {
  return static_cast<weft_port::LaneMask>(weft_port::ballot(true));
}
__device__ inline weft_port::LaneMask __ballot_sync(uint64_t mask, int predicate) {
  return weft_port::detail::ballot_among(mask, predicate != 0);
}
__device__ inline int __any_sync(uint64_t mask, int predicate) {
  return __ballot_sync(mask, predicate) != 0;
}
__device__ inline int __all_sync(uint64_t mask, int predicate) {
  return __ballot_sync(mask, !predicate) == 0;
}
__device__ inline int __uni_sync(uint64_t mask, int predicate) {
  const int any = __any_sync(mask, predicate);
  return any == __all_sync(mask, predicate);
}

// Compares bits, so -0 differs from 0 and a NaN matches itself.
template <class T>
__device__ weft_port::LaneMask __match_any_sync(uint64_t mask, T value) {
  using Promoted = weft_port::detail::Shuffled<T>;
  using Bits = std::conditional_t<sizeof(T) == 8, uint64_t, uint32_t>;
  const auto own = __builtin_bit_cast(Bits, static_cast<Promoted>(value));
  weft_port::LaneMask same = 0;
  weft_port::detail::visit_lanes(mask, own, [&](int lane, Bits other) {
    same |= static_cast<weft_port::LaneMask>(other == own) << lane;
  });
  return same;
}

template <class T>
__device__ weft_port::LaneMask __match_all_sync(uint64_t mask, T value, int* all_match) {
  const weft_port::LaneMask same = __match_any_sync(mask, value);
  *all_match = same == __ballot_sync(mask, 1);
  return *all_match ? static_cast<weft_port::LaneMask>(mask) : 0;
}

#define WEFT_PORT_REDUCE(name, T, joined)                                                      \
  __device__ inline T name(uint64_t mask, T value) {                                           \
    return weft_port::detail::reduce_among(mask, value, [](T a, T b) -> T { return joined; }); \
  }
WEFT_PORT_REDUCE(__reduce_add_sync, unsigned, a + b)
WEFT_PORT_REDUCE(__reduce_add_sync, int, static_cast<unsigned>(a) + static_cast<unsigned>(b))
WEFT_PORT_REDUCE(__reduce_min_sync, unsigned, a < b ? a : b)
WEFT_PORT_REDUCE(__reduce_min_sync, int, a < b ? a : b)
WEFT_PORT_REDUCE(__reduce_max_sync, unsigned, a < b ? b : a)
WEFT_PORT_REDUCE(__reduce_max_sync, int, a < b ? b : a)
WEFT_PORT_REDUCE(__reduce_and_sync, unsigned, (a & b))
WEFT_PORT_REDUCE(__reduce_or_sync, unsigned, a | b)
WEFT_PORT_REDUCE(__reduce_xor_sync, unsigned, a ^ b)
#undef WEFT_PORT_REDUCE
