// Reductions over a tile or a coalesced group. Every member gets the result.
#pragma once

#include "../cooperative_groups.h"

namespace cooperative_groups {

#define WEFT_PORT_JOIN(name, value)                           \
  template <class T>                                          \
  struct name {                                               \
    __device__ T operator()(T a, T b) const { return value; } \
  };
WEFT_PORT_JOIN(plus, a + b)
WEFT_PORT_JOIN(less, b < a ? b : a)
WEFT_PORT_JOIN(greater, a < b ? b : a)
WEFT_PORT_JOIN(bit_and, (a & b))
WEFT_PORT_JOIN(bit_or, a | b)
WEFT_PORT_JOIN(bit_xor, a ^ b)
#undef WEFT_PORT_JOIN

template <unsigned Size, class T, class Join>
__device__ T reduce(const thread_block_tile<Size>& tile, T value, Join&& join) {
  for (int distance = min(int{Size}, weft_port::warp_size()) / 2; distance > 0; distance /= 2) {
    value = join(value, weft_port::shuffle(value, weft_port::lane_id() ^ distance));
  }
  if constexpr (thread_block_tile<Size>::kMaySpanWarps) {
    if (tile.spans_warps()) return tile.join_warps(value, join);
  }
  return value;
}

template <class T, class Join>
__device__ T reduce(const coalesced_group& group, T value, Join&& join) {
  for (unsigned distance = 1; distance < group.size(); distance *= 2) {
    const T later = group.shfl_down(value, distance);
    if (group.thread_rank() + distance < group.size()) value = join(value, later);
  }
  return group.shfl(value, 0);
}

}  // namespace cooperative_groups
