// What only the rewriting rules put into migrated code.
#pragma once

#include <cstdint>

#include "warp.h"

// A function's name as an object, for a target that has no pointers to functions.
#define WEFT_FUNCTION(...)                                                  \
  [](auto&&... weft_values) -> decltype(auto) {                             \
    return __VA_ARGS__(static_cast<decltype(weft_values)>(weft_values)...); \
  }

namespace weft_port {

// An initial value that threads which have left must not compute.
template <class Compute>
__device__ auto value_if(bool is_wanted, const Compute& compute) {
  return is_wanted ? compute() : decltype(compute()){};
}

// Lanes that move as one cannot wait for each other's locks, so they go through in turn.
template <class Locked>
__device__ void one_lane_at_a_time(const Locked& locked) {
  bool is_waiting = true;
  while (const uint64_t waiting = ballot(is_waiting)) {
    if (lane_id() == __builtin_ctzll(waiting)) {
      locked();
      is_waiting = false;
    }
  }
}

}  // namespace weft_port
