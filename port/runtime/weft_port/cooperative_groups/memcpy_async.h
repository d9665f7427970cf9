// A group's copies. They are made at once, so waiting for them is only a barrier.
#pragma once

#include "../cooperative_groups.h"

namespace cooperative_groups {

template <class Group, class T>
__device__ void memcpy_async(const Group& group, T* to, size_t to_count, const T* from,
                             size_t from_count) {
  for (size_t i = group.thread_rank(); i < min(to_count, from_count); i += group.size()) {
    __builtin_memcpy(to + i, from + i, sizeof(T));
  }
}

template <class Group>
__device__ void memcpy_async(const Group& group, void* to, const void* from, size_t bytes) {
  memcpy_async(group, static_cast<char*>(to), bytes, static_cast<const char*>(from), bytes);
}

template <class Group>
__device__ void wait(const Group& group) {
  group.sync();
}

template <unsigned Pending, class Group>
__device__ void wait_prior(const Group& group) {
  group.sync();
}

}  // namespace cooperative_groups
