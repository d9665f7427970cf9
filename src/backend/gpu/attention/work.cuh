#pragma once

#include "backend/gpu/attention/kernels.h"
#include "backend/gpu/kernels/warp.cuh"
#include "base/arithmetic.h"

// Divides attention among blocks. This happens on the device, since a graph's launches cannot
// depend on the lengths of contexts. Items go by sequence, then by tile, then by split. A
// sequence's last tile comes first, as it sees the most keys.
namespace weft::gpu {

inline constexpr int kMaxSplits = 64;  // One block merges them.

// One tile of queries, and some of the keys that it sees.
struct Work {
  int kv_head;
  int table;  // SequenceView::pages
  int first_row;
  int first_position;  // Of the sequence, as is `first_row`.
  int first_query;
  int queries;    // 0 if there is no such item.
  int first_key;  // A multiple of kPageTokens.
  int end_key;
  int split;
  int splits;
  int first_slot;  // Among partials and counters: that of the tile's first split.

  // Queries are counted from the tile's first, and rows from the sequence's.
  __device__ int row(const AttendArguments& a, int query) const {
    return a.by_group.quotient(first_query + query);
  }
  __device__ int position(const AttendArguments& a, int query) const {
    return first_position + row(a, query);
  }
  __device__ int head(const AttendArguments& a, int query) const {
    return (kv_head - row(a, query)) * a.group + first_query + query;
  }
  // Where it starts in q, gate and out.
  __device__ size_t offset(const AttendArguments& a, int query) const {
    const int heads_before = (first_row + row(a, query)) * a.group * a.pages.kv_heads;
    return static_cast<size_t>(heads_before + head(a, query)) * a.pages.head_size;
  }
};

// The start of the page in which the window of a position begins.
__device__ inline int first_key_for(const AttendArguments& a, int position) {
  return max(0, position + 1 - a.window) / kPageTokens * kPageTokens;
}

// What a sequence gives this launch to do, for each KV head.
struct SequenceLoad {
  int tiles = 0;
  int keys = 0;
};

// It has no branches, so that the loads of several calls go out together.
__device__ inline SequenceLoad load_of(const AttendArguments& a, int index) {
  const Division& division = a.division;
  const SequenceView& sequence = a.step.sequences[min(index, a.step.sequence_count - 1)];
  const int position = sequence.first_position;
  const int queries = sequence.rows * a.group;
  const bool is_taken = index < a.step.sequence_count && queries >= division.fewest_queries &&
                        queries <= division.most_queries;
  return {is_taken * division.by_tile_queries.quotient(queries + division.tile_queries - 1),
          position + sequence.rows - first_key_for(a, position)};
}

// The sum over this lane and those before it.
template <int Width>
__device__ int running_sum(int value) {
  const int lane = Warp<Width>::lane();
#pragma unroll
  for (int distance = 1; distance < Width; distance *= 2) {
    const int earlier = Warp<Width>::from_lane(value, max(lane - distance, 0));
    if (lane >= distance) value += earlier;
  }
  return value;
}

// Each tile gets blocks in proportion to its keys, rounded down, so that all have at most `spread`
// beyond one each.
template <int Width>
__device__ float blocks_per_key(const AttendArguments& a) {
  if (a.division.spread == 0) return 0;
  float keys = 0;
#pragma unroll 4
  for (int first = 0; first < a.step.sequence_count; first += Width) {
    const SequenceLoad load = load_of(a, first + Warp<Width>::lane());
    keys += static_cast<float>(load.tiles) * load.keys;
  }
  constexpr float kAgainstRounding = 0.01f;
  return fminf(__fdividef(a.division.spread + kAgainstRounding, Warp<Width>::sum(keys)),
               __fdividef(1 + kAgainstRounding, a.division.split_keys));
}

// The whole warp takes part, and gets the same answer. It reads only the StepView.
template <int Width, bool MaySplit = true>
__device__ Work find_work(const AttendArguments& a, int item, int kv_head) {
  using Lanes = Warp<Width>;
  const float share = MaySplit ? blocks_per_key<Width>(a) : 0;
  int before = 0;  // Items of earlier sequences.
  for (int first = 0; first < a.step.sequence_count; first += Width) {
    const SequenceLoad load = load_of(a, first + Lanes::lane());
    const int own_splits =
        MaySplit ? min(max(static_cast<int>(load.keys * share), 1), kMaxSplits) : 1;
    const int end = before + running_sum<Width>(load.tiles * own_splits);
    const int owner = Lanes::sum(end <= item ? 1 : 0);
    before = Lanes::from_lane(end, min(owner, Width - 1));
    if (owner == Width) continue;

    const SequenceView sequence = a.step.sequences[first + owner];
    const int splits = MaySplit ? Lanes::from_lane(own_splits, owner) : 1;
    const int from_end = before - 1 - item;
    Work work{.kv_head = kv_head,
              .table = sequence.pages,
              .first_row = sequence.first_row,
              .first_position = sequence.first_position,
              .first_query = from_end / splits * a.division.tile_queries,
              .split = splits - 1 - from_end % splits,
              .splits = splits};
    work.queries = min(a.division.tile_queries, sequence.rows * a.group - work.first_query);
    work.first_slot = kv_head * a.division.items + item - work.split;
    const int first_key = first_key_for(a, work.position(a, 0));
    const int end_key = work.position(a, work.queries - 1) + 1;
    const int pages = ceil_div(end_key - first_key, kPageTokens);
    work.first_key = first_key + pages * work.split / splits * kPageTokens;
    work.end_key = min(end_key, first_key + pages * (work.split + 1) / splits * kPageTokens);
    return work;
  }
  return {};
}

// For launches with a block for each item and KV head.
template <int Width>
__device__ Work find_work_of_block(const AttendArguments& a) {
  return find_work<Width>(a, blockIdx.x / a.pages.kv_heads, blockIdx.x % a.pages.kv_heads);
}

}  // namespace weft::gpu
