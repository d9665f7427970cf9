// What the rewritten barriers and locks call.
#pragma once

#include <cstdint>

#include "warp.h"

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
