#pragma once

#include "backend/gpu/attention/work.cuh"

namespace weft::gpu {

// Finds the heads that hold a range of keys, in order. Each lane of a warp of 32 looks one up, so
// copies wait for the block table only once in 32 pages. The whole warp takes part in every call.
class HeadCursor {
 public:
  __device__ HeadCursor(const AttendArguments& a, const Work& work) {
    look_up(a, work, work.first_key);
  }

  // Moves on to the tile that starts at `key`, whose pages must divide 32.
  __device__ void advance(const AttendArguments& a, const Work& work, int key) {
    if (key - first_key_ >= kLanes * kPageTokens) look_up(a, work, key);
  }

  // For a key of the present tile. Past the range's end, it is the last head.
  __device__ const std::byte* head(const AttendArguments& a, int key) const {
    const int page = static_cast<unsigned>(key - first_key_) / kPageTokens;
    return a.pages.address(PageId{Warp<kLanes>::from_lane(own_, page)});
  }

 private:
  static constexpr int kLanes = 32;

  __device__ void look_up(const AttendArguments& a, const Work& work, int key) {
    first_key_ = key;
    const int own_key = min(key + Warp<kLanes>::lane() * kPageTokens, work.end_key - 1);
    own_ = static_cast<int>(a.pages.find_head(a.step, work.table, max(own_key, 0), work.kv_head));
  }

  int first_key_;
  int own_;
};

}  // namespace weft::gpu
