// Prefix sums over a coalesced group, or a tile within a warp.
#pragma once

#include "reduce.h"

namespace cooperative_groups {

template <class Group, class T, class Join = plus<T>>
__device__ T inclusive_scan(const Group& group, T value, Join&& join = {}) {
  for (unsigned distance = 1; distance < group.size(); distance *= 2) {
    const T earlier = group.shfl_up(value, distance);
    if (group.thread_rank() >= distance) value = join(earlier, value);
  }
  return value;
}

template <class Group, class T, class Join = plus<T>>
__device__ T exclusive_scan(const Group& group, T value, Join&& join = {}) {
  const T earlier = group.shfl_up(inclusive_scan(group, value, join), 1);
  return group.thread_rank() == 0 ? T{} : earlier;
}

}  // namespace cooperative_groups
