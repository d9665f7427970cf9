#pragma once

#include "backend/gpu/sampling/block_search.cuh"

// Finds where the likeliest tokens add up to a goal, without sorting. All sums are of integers, so
// the order in which threads come makes no difference.
namespace weft::gpu {

// One row, as one block sees it.
template <int Width>
struct LogitRow {
  const float* logits;
  Stretch* stretches;
  int vocabulary;
  int stretch_count;
  bool is_raw;

  __device__ const LogitSummary& summary(int stretch) const {
    return is_raw ? stretches[stretch].raw : stretches[stretch].edited;
  }

  __device__ RankKey best_of(int stretch) const {
    return rank_key(summary(stretch).largest, summary(stretch).first_largest);
  }

  // Calls visit(logit, id) for the tokens that `wants` takes. It must take all above any that it
  // takes, so that a stretch whose largest it refuses need not be read.
  template <class Wants, class Visit>
  __device__ void for_each(const Wants& wants, const Visit& visit) const {
    for (int stretch = Warp<Width>::index(); stretch < stretch_count;
         stretch += blockDim.x / Width) {
      if (!wants(summary(stretch).largest)) continue;
      const LaneLogits<Width> own(logits, vocabulary, stretch);
#pragma unroll
      for (int j = 0; j < own.kCount; ++j) {
        if (wants(own.values[j]) && own.id(j) < vocabulary) visit(own.values[j], own.id(j));
      }
    }
  }
};

// In shared memory.
struct SelectSpace {
  static constexpr int kBinBits = 10;
  static constexpr int kBins = 1 << kBinBits;
  static constexpr int kListKeys = 2048;

  // A bin's sum is two words, as 64-bit atomics on shared memory are loops.
  uint32_t low[kBins];
  uint32_t high[kBins];
  RankKey list[kListKeys];
  int listed;  // It counts on when the list is full.

  __device__ void clear() {
    __syncthreads();
    for (int bin = threadIdx.x; bin < kBins; bin += blockDim.x) low[bin] = high[bin] = 0;
    __syncthreads();
  }

  __device__ void add(int bin, uint64_t amount) {
    const auto part = static_cast<uint32_t>(amount);
    const uint32_t old = atomicAdd(&low[bin], part);
    const uint32_t carry = static_cast<uint32_t>(amount >> 32) + (old + part < old ? 1 : 0);
    if (carry != 0) atomicAdd(&high[bin], carry);
  }

  template <int Width>
  __device__ Crossing find_bin(uint64_t goal) const {
    __syncthreads();
    return find_crossing<Width>(kBins, goal,
                                [&](int bin) { return uint64_t{high[bin]} << 32 | low[bin]; });
  }

  __device__ void clear_list() {
    __syncthreads();
    if (threadIdx.x == 0) listed = 0;
    __syncthreads();
  }

  __device__ void append(RankKey key) {
    const int place = atomicAdd(&listed, 1);
    if (place < kListKeys) list[place] = key;
  }
};

// Equal ranges of logits, from the largest down. The last also takes all that lie beyond it.
struct LogitBins {
  __device__ LogitBins(float top, float bottom)
      : largest(top), per_unit(fminf(SelectSpace::kBins / (top - bottom), 1e30f)) {}

  __device__ int operator()(float logit) const {
    return static_cast<int>(fminf((largest - logit) * per_unit, SelectSpace::kBins - 1));
  }

  float largest;
  float per_unit;
};

// The key at which the keys that for_each_key visits, from the largest down, reach the goal. They
// must reach it. Each round keeps one of kBins equal ranges of them, until one key is left.
template <int Width, class ForEachKey, class Weigh>
__device__ RankKey narrow(SelectSpace& space, const ForEachKey& for_each_key, const Weigh& weigh,
                          uint64_t goal) {
  RankKey top = ~RankKey{0};
  RankKey bottom = 0;
  while (true) {
    RankKey own_top = 0;
    RankKey own_bottom = ~RankKey{0};
    for_each_key([&](RankKey key) {
      if (key > top || key < bottom) return;
      own_top = larger_key(own_top, key);
      own_bottom = key < own_bottom ? key : own_bottom;
    });
    top = block_largest<Width>(own_top);
    bottom = block_least<Width>(own_bottom);
    if (top <= bottom) return top;

    const int bits = 64 - __clzll(static_cast<long long>(top - bottom));
    const int shift = bits > SelectSpace::kBinBits ? bits - SelectSpace::kBinBits : 0;
    space.clear();
    for_each_key([&](RankKey key) {
      if (key > top || key < bottom) return;
      space.add(static_cast<int>((top - key) >> shift), weigh(logit_of(key)));
    });
    const Crossing edge = space.find_bin<Width>(goal);
    goal = edge.rest;
    top -= static_cast<RankKey>(edge.index) << shift;
    if ((top - bottom) >> shift != 0) bottom = top - ((RankKey{1} << shift) - 1);
  }
}

// The key of the token with which the likeliest reach the goal, when each counts as weigh(logit).
// If those from `floor` up fall short of it, `floor`.
template <int Width, class Weigh>
__device__ RankKey find_cut(SelectSpace& space, const LogitRow<Width>& row,
                            const LogitSummary& whole, RankKey floor, const Weigh& weigh,
                            uint64_t goal) {
  const float floor_logit = logit_of(floor);
  const LogitBins bin_of(whole.largest, fmaxf(whole.least, floor_logit));
  int last_bin = 0;
  const auto wants = [&](float logit) { return logit >= floor_logit && bin_of(logit) <= last_bin; };

  // Often the best of each stretch reach the goal by themselves, and most stretches go unread.
  space.clear();
  for (int stretch = threadIdx.x; stretch < row.stretch_count; stretch += blockDim.x) {
    const float largest = row.summary(stretch).largest;
    if (largest >= floor_logit) space.add(bin_of(largest), weigh(largest));
  }
  last_bin = space.find_bin<Width>(goal).index;

  space.clear();
  row.for_each(wants, [&](float logit, int) { space.add(bin_of(logit), weigh(logit)); });
  const Crossing edge = space.find_bin<Width>(goal);
  if (edge.index == SelectSpace::kBins) return floor;
  last_bin = edge.index;

  const auto for_each_in_edge = [&](const auto& visit) {
    row.for_each(wants, [&](float logit, int id) {
      if (bin_of(logit) == last_bin) visit(rank_key(logit, id));
    });
  };
  space.clear_list();
  for_each_in_edge([&](RankKey key) { space.append(key); });
  __syncthreads();
  const int listed = space.listed;
  const auto for_each_key = [&](const auto& visit) {
    if (listed > SelectSpace::kListKeys) return for_each_in_edge(visit);
    for (int i = threadIdx.x; i < listed; i += blockDim.x) visit(space.list[i]);
  };
  // Tokens with the floor's logit were counted even if their ids put them under it.
  return larger_key(floor, narrow<Width>(space, for_each_key, weigh, edge.rest));
}

}  // namespace weft::gpu
