// Cooperative groups: the grid (without its barrier), the block, tiles and coalesced groups.
// A tile wider than a warp uses the block's barrier, so all tiles must make the same calls.
#pragma once

#include "cuda.h"

namespace weft_port::detail {

__device__ inline unsigned threads_in_block() { return blockDim.x * blockDim.y * blockDim.z; }
__device__ inline unsigned rank_in_block() {
  return (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
}

// `count` is 1 to 64.
__device__ inline uint64_t lowest_lanes(unsigned count) { return ~uint64_t{0} >> (64 - count); }

__device__ inline unsigned rank_among(uint64_t lanes) {
  return __popcll(lanes & ((uint64_t{1} << lane_id()) - 1));
}

// The lane of the member with that rank, by halving.
__device__ inline int lane_of_rank(uint64_t lanes, unsigned rank) {
  int lane = 0;
  for (int step = 32; step > 0; step /= 2) {
    if (static_cast<unsigned>(__popcll(lanes & lowest_lanes(lane + step))) <= rank) lane += step;
  }
  return lane;
}

// Takes a bit for each lane, and gives one for each member.
__device__ inline LaneMask by_rank(uint64_t bits, uint64_t lanes) {
  LaneMask result = 0;
  for (int rank = 0; lanes != 0; lanes &= lanes - 1, ++rank) {
    result |= static_cast<LaneMask>(bits >> __builtin_ctzll(lanes) & 1) << rank;
  }
  return result;
}

// Between warps: those that `give` write `value` to `slot`, and all get `read(slots)`.
template <class T, class Read>
__device__ T exchange_in_block(bool gives, unsigned slot, const T& value, const Read& read) {
  constexpr int kMostWarps = 64;
  T* slots = WEFT_SHARED(T[kMostWarps]);
  if (gives) slots[slot] = value;
  barrier();
  const T result = read(slots);
  barrier();
  return result;
}

}  // namespace weft_port::detail

namespace cooperative_groups {

// Any group but the grid: some lanes of a warp, or whole warps.
class thread_group {
 public:
  __device__ thread_group(unsigned size, unsigned rank, uint64_t lanes)
      : size_(size), rank_(rank), lanes_(lanes) {}

  __device__ unsigned long long size() const { return size_; }
  __device__ unsigned long long num_threads() const { return size_; }
  __device__ unsigned long long thread_rank() const { return rank_; }
  __device__ void sync() const { lanes_ == 0 ? weft_port::barrier() : weft_port::warp_barrier(); }

  // 0 for a group of whole warps.
  __device__ uint64_t lanes() const { return lanes_; }

 protected:
  unsigned size_;
  unsigned rank_;
  uint64_t lanes_;
};

class thread_block : public thread_group {
 public:
  __device__ thread_block() : thread_group(size(), thread_rank(), 0) {}

  __device__ static unsigned size() { return weft_port::detail::threads_in_block(); }
  __device__ static unsigned num_threads() { return size(); }
  __device__ static unsigned thread_rank() { return weft_port::detail::rank_in_block(); }
  __device__ static dim3 group_index() { return blockIdx; }
  __device__ static dim3 thread_index() { return threadIdx; }
  __device__ static dim3 group_dim() { return blockDim; }
  __device__ static dim3 dim_threads() { return blockDim; }
  __device__ static void sync() { weft_port::barrier(); }
};

class grid_group {
 public:
  using Count = unsigned long long;

  __device__ static bool is_valid() { return false; }  // It tells whether sync() may be called.
  __device__ static dim3 group_dim() { return gridDim; }
  __device__ static dim3 dim_blocks() { return gridDim; }
  __device__ static dim3 block_index() { return blockIdx; }
  __device__ static Count num_blocks() { return Count{gridDim.x} * gridDim.y * gridDim.z; }
  __device__ static Count block_rank() {
    return (Count{blockIdx.z} * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
  }
  __device__ static Count size() { return num_blocks() * thread_block::size(); }
  __device__ static Count num_threads() { return size(); }
  __device__ static Count thread_rank() {
    return block_rank() * thread_block::size() + thread_block::thread_rank();
  }
};

class coalesced_group : public thread_group {
 public:
  __device__ explicit coalesced_group(uint64_t lanes, unsigned meta_rank = 0,
                                      unsigned meta_size = 1)
      : thread_group(__popcll(lanes), weft_port::detail::rank_among(lanes), lanes),
        meta_rank_(meta_rank),
        meta_size_(meta_size) {}

  __device__ unsigned size() const { return size_; }
  __device__ unsigned num_threads() const { return size_; }
  __device__ unsigned thread_rank() const { return rank_; }
  __device__ unsigned meta_group_rank() const { return meta_rank_; }
  __device__ unsigned meta_group_size() const { return meta_size_; }
  __device__ static void sync() { weft_port::warp_barrier(); }

  template <class T>
  __device__ T shfl(T value, unsigned rank) const {
    return weft_port::shuffle(value, weft_port::detail::lane_of_rank(lanes_, rank % size_));
  }
  template <class T>
  __device__ T shfl_up(T value, unsigned delta) const {
    return shfl(value, delta <= rank_ ? rank_ - delta : rank_);
  }
  template <class T>
  __device__ T shfl_down(T value, unsigned delta) const {
    return shfl(value, delta < size_ - rank_ ? rank_ + delta : rank_);
  }

  __device__ int any(int predicate) const { return __any_sync(lanes_, predicate); }
  __device__ int all(int predicate) const { return __all_sync(lanes_, predicate); }
  __device__ weft_port::LaneMask ballot(int predicate) const {
    return weft_port::detail::by_rank(__ballot_sync(lanes_, predicate), lanes_);
  }
  template <class T>
  __device__ weft_port::LaneMask match_any(T value) const {
    return weft_port::detail::by_rank(__match_any_sync(lanes_, value), lanes_);
  }
  template <class T>
  __device__ weft_port::LaneMask match_all(T value, int& all_match) const {
    return weft_port::detail::by_rank(__match_all_sync(lanes_, value, &all_match), lanes_);
  }

 private:
  unsigned meta_rank_;
  unsigned meta_size_;
};

// `Parent` only lets CUDA's compiler know the tile's place, so every tile converts to the plain
// one.
template <unsigned Size, class Parent = void>
class thread_block_tile : public thread_block_tile<Size> {
 public:
  using thread_block_tile<Size>::thread_block_tile;
};

template <unsigned Size>
class thread_block_tile<Size, void> : public thread_group {
 public:
  __device__ thread_block_tile(unsigned parent_rank, unsigned parent_size)
      : thread_group(Size, thread_rank(),
                     spans_warps() ? 0 : weft_port::detail::lowest_lanes(Size) << first_lane()),
        meta_rank_(parent_rank / Size),
        meta_size_((parent_size + Size - 1) / Size) {}

  __device__ operator coalesced_group() const {
    return coalesced_group(lanes_, meta_rank_, meta_size_);
  }

  __device__ static constexpr unsigned size() { return Size; }
  __device__ static constexpr unsigned num_threads() { return Size; }
  __device__ static unsigned thread_rank() { return thread_block::thread_rank() % Size; }
  __device__ unsigned meta_group_rank() const { return meta_rank_; }
  __device__ unsigned meta_group_size() const { return meta_size_; }
  __device__ static bool spans_warps() {
    return Size > 16 && Size > static_cast<unsigned>(weft_port::warp_size());
  }
  __device__ static void sync() {
    spans_warps() ? weft_port::barrier() : weft_port::warp_barrier();
  }

  template <class T>
  __device__ T shfl(T value, unsigned rank) const {
    if constexpr (kMaySpanWarps) {
      if (spans_warps()) {
        const unsigned tile = thread_block::thread_rank() / Size;
        return weft_port::detail::exchange_in_block(rank_ == rank % Size, tile, value,
                                                    [tile](const T* slots) { return slots[tile]; });
      }
    }
    return weft_port::shuffle(value, first_lane() + rank % Size);
  }
  template <class T>
  __device__ T shfl_up(T value, unsigned delta) const {
    return shfl_in_warp(value, delta <= rank_ ? rank_ - delta : rank_);
  }
  template <class T>
  __device__ T shfl_down(T value, unsigned delta) const {
    return shfl_in_warp(value, delta < Size - rank_ ? rank_ + delta : rank_);
  }
  template <class T>
  __device__ T shfl_xor(T value, unsigned rank_xor) const {
    return shfl_in_warp(value, rank_ ^ rank_xor);
  }

  __device__ int any(int predicate) const {
    if constexpr (kMaySpanWarps) {
      if (spans_warps()) {
        return join_warps(__any_sync(~uint64_t{0}, predicate), [](int a, int b) { return a | b; });
      }
    }
    return __any_sync(lanes_, predicate);
  }
  __device__ int all(int predicate) const { return !any(!predicate); }
  __device__ weft_port::LaneMask ballot(int predicate) const {
    return __ballot_sync(lanes_in_warp(), predicate) >> first_lane();
  }
  template <class T>
  __device__ weft_port::LaneMask match_any(T value) const {
    return __match_any_sync(lanes_in_warp(), value) >> first_lane();
  }
  template <class T>
  __device__ weft_port::LaneMask match_all(T value, int& all_match) const {
    return __match_all_sync(lanes_in_warp(), value, &all_match) >> first_lane();
  }

  static constexpr bool kMaySpanWarps =
      Size > (WEFT_PORT_WARP_SIZE == 0 ? 16 : WEFT_PORT_WARP_SIZE);

  // Joins one value from each of the tile's warps.
  template <class T, class Join>
  __device__ static T join_warps(T value, const Join& join) {
    const int warps = Size / weft_port::warp_size();
    const int first = weft_port::warp_id() / warps * warps;
    return weft_port::detail::exchange_in_block(weft_port::lane_id() == 0, weft_port::warp_id(),
                                                value, [&](const T* slots) {
                                                  T total = slots[first];
                                                  for (int warp = 1; warp < warps; ++warp)
                                                    total = join(total, slots[first + warp]);
                                                  return total;
                                                });
  }

 private:
  __device__ static unsigned first_lane() { return weft_port::lane_id() & ~(Size - 1); }

  __device__ uint64_t lanes_in_warp() const {
    static_assert(WEFT_PORT_WARP_SIZE == 0 || !kMaySpanWarps, "this needs a tile within a warp");
    if (spans_warps()) weft_port::trap();
    return lanes_;
  }

  template <class T>
  __device__ T shfl_in_warp(T value, unsigned rank) const {
    lanes_in_warp();
    return weft_port::shuffle(value, first_lane() + rank % Size);
  }

  unsigned meta_rank_;
  unsigned meta_size_;
};

// Scratch memory that CUDA needs on older GPUs.
template <unsigned MostThreads = 1024>
struct block_tile_memory {};

__device__ inline thread_block this_thread_block() { return {}; }
template <unsigned MostThreads>
__device__ thread_block this_thread_block(block_tile_memory<MostThreads>&) {
  return {};
}
__device__ inline grid_group this_grid() { return {}; }
__device__ inline coalesced_group coalesced_threads() { return coalesced_group(__activemask()); }
__device__ inline thread_block_tile<1> this_thread() { return {0, 1}; }

template <unsigned Size, class Parent>
__device__ thread_block_tile<Size, Parent> tiled_partition(const Parent& parent) {
  return {static_cast<unsigned>(parent.thread_rank()), static_cast<unsigned>(parent.size())};
}

__device__ inline coalesced_group tiled_partition(const thread_group& parent, unsigned size) {
  using namespace weft_port::detail;
  const auto rank = static_cast<unsigned>(parent.thread_rank());
  const auto parent_size = static_cast<unsigned>(parent.size());
  const unsigned first = rank / size * size;
  const unsigned count = min(size, parent_size - first);
  if (size > static_cast<unsigned>(weft_port::warp_size())) weft_port::trap();
  uint64_t lanes = lowest_lanes(count) << (weft_port::lane_id() - rank % size);
  if (parent.lanes() != 0) {
    lanes = parent.lanes() & ~uint64_t{0} << lane_of_rank(parent.lanes(), first) &
            lowest_lanes(lane_of_rank(parent.lanes(), first + count - 1) + 1);
  }
  return coalesced_group(lanes, rank / size, (parent_size + size - 1) / size);
}

template <class Label>
__device__ coalesced_group labeled_partition(const thread_group& parent, Label label) {
  const uint64_t lanes = __match_any_sync(parent.lanes(), label);
  const int leader = __builtin_ctzll(lanes);
  const uint64_t leaders = __ballot_sync(parent.lanes(), weft_port::lane_id() == leader);
  return coalesced_group(lanes, __popcll(leaders & ((uint64_t{1} << leader) - 1)),
                         __popcll(leaders));
}

__device__ inline coalesced_group binary_partition(const thread_group& parent, bool predicate) {
  const uint64_t passed = __ballot_sync(parent.lanes(), predicate);
  if (passed == 0 || passed == parent.lanes()) return coalesced_group(parent.lanes());
  return coalesced_group(predicate ? passed : parent.lanes() ^ passed, predicate, 2);
}

template <class Group>
__device__ void sync(const Group& group) {
  group.sync();
}
template <class Group>
__device__ auto thread_rank(const Group& group) {
  return group.thread_rank();
}
template <class Group>
__device__ auto group_size(const Group& group) {
  return group.size();
}

template <class Group, class Function, class... Arguments>
__device__ void invoke_one(const Group& group, Function&& function, Arguments&&... arguments) {
  if (group.thread_rank() == 0) function(static_cast<Arguments&&>(arguments)...);
}

template <class Group, class Function, class... Arguments>
__device__ auto invoke_one_broadcast(const Group& group, Function&& function,
                                     Arguments&&... arguments) {
  std::decay_t<decltype(function(static_cast<Arguments&&>(arguments)...))> result{};
  if (group.thread_rank() == 0) result = function(static_cast<Arguments&&>(arguments)...);
  return group.shfl(result, 0);
}

}  // namespace cooperative_groups
