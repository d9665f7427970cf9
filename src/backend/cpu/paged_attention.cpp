#include "backend/cpu/paged_attention.h"

#include <algorithm>
#include <atomic>
#include <bit>
#include <climits>
#include <cmath>
#include <numbers>

#include "base/float16.h"

namespace weft::cpu {
namespace {

constexpr int kTileQueries = 96;  // They share each segment's pages while those are in the cache.
constexpr int kStoreRows = 16;
constexpr int kTilesPerThread = 4;  // With fewer, the work is split by segment.
constexpr size_t kMaxSplitBytes = 32 << 20;

int group_size(const HeadShape& shape) { return shape.heads / shape.kv_heads; }
int window_of(const op::Attend& op) { return op.window > 0 ? op.window : INT_MAX; }

void rotate(float* __restrict first, float* __restrict second, const float* table, int pairs) {
  for (int i = 0; i < pairs; ++i) {
    const float x = first[i];
    first[i] = x * table[i] - second[i] * table[pairs + i];
    second[i] = second[i] * table[i] + x * table[pairs + i];
  }
}

inline void narrow(float value, float& out) { out = value; }

// Saturates, because an infinite value times a masked weight of 0 would reach other queries.
inline void narrow(float value, uint16_t& out) {
  const uint16_t bits = float_to_f16(value);
  out = bits - ((bits & 0x7fff) == 0x7c00);
}

template <class Element>
void store_token(const float* k, const float* v, int size, int slot, std::byte* head) {
  auto* keys = reinterpret_cast<Element*>(head) + slot;
  auto* values = reinterpret_cast<Element*>(head) + (kPageTokens + slot) * size;
  for (int i = 0; i < size; ++i) narrow(v[i], values[i]);
  for (int first = 0; first < size; first += kHeadSizeMultiple) {
    Element part[kHeadSizeMultiple];
    for (int i = 0; i < kHeadSizeMultiple; ++i) narrow(k[first + i], part[i]);
    for (int i = 0; i < kHeadSizeMultiple; ++i) keys[(first + i) * kPageTokens] = part[i];
  }
}

// Rounds a head to codes that lie `stride` apart, and returns their scale.
float round_to_int8(const float* values, int size, int stride, int8_t* codes) {
  int32_t magnitude = 0;  // Compared as integers, so that a NaN wins and reaches the scale.
  for (int i = 0; i < size; ++i) {
    magnitude = std::max(magnitude, std::bit_cast<int32_t>(values[i]) & INT32_MAX);
  }
  const auto largest = std::bit_cast<float>(magnitude);
  const float factor = largest > 1e-30f ? 127 / largest : 0;
  for (int first = 0; first < size; first += kHeadSizeMultiple) {
    int8_t part[kHeadSizeMultiple];
    for (int i = 0; i < kHeadSizeMultiple; ++i) {
      part[i] = static_cast<int8_t>(std::bit_cast<int32_t>(values[first + i] * factor + kRounder));
    }
    for (int i = 0; i < kHeadSizeMultiple; ++i) codes[(first + i) * stride] = part[i];
  }
  return largest / 127;
}

void store_int8_token(const float* k, const float* v, int size, int slot, std::byte* head) {
  auto* codes = reinterpret_cast<int8_t*>(head);
  auto* scales = reinterpret_cast<float*>(head + 2 * kPageTokens * size);
  scales[slot] = round_to_int8(k, size, kPageTokens, codes + slot);
  scales[kPageTokens + slot] = round_to_int8(v, size, 1, codes + (kPageTokens + slot) * size);
}

}  // namespace

PagedAttention::PagedAttention(const Kernels& kernels, ThreadPool& pool, CacheType type)
    : kernels_(kernels), pool_(pool), format_(format_of(type, kernels)), workspaces_(pool.size()) {}

PagedAttention::Format PagedAttention::format_of(CacheType type, const Kernels& kernels) {
  if (type == CacheType::F32) return {4, 0, store_token<float>, kernels.attend_f32};
  if (type == CacheType::F16) return {2, 0, store_token<uint16_t>, kernels.attend_f16};
  return {1, sizeof(float), store_int8_token, kernels.attend_int8};
}

size_t PagedAttention::head_bytes(const HeadShape& shape) const {
  return (shape.head_size * format_.element_bytes + format_.scale_bytes) * 2 * kPageTokens;
}

std::byte* PagedAttention::head_in_page(const StepInput& step, const StepSequence& sequence,
                                        int layer, int block, int kv_head, const HeadShape& shape,
                                        const Buffer* pool) const {
  const int parts = step.block_tokens / kPageTokens;
  const PageId page = sequence.pages[block / parts * step.layers + layer];
  if (page == kNoPage) return nullptr;
  return bytes_of(pool) + byte_offset(page) + block % parts * page_bytes(shape) +
         kv_head * head_bytes(shape);
}

void PagedAttention::run(const StepInput& step, const op::RotateAndStore& op) {
  const int rows = static_cast<int>(step.tokens.size());
  for (LazyMemory& workspace : workspaces_) workspace.ensure(sizeof(float) * op.shape.head_size);
  // In the order of attention's tasks, so that a thread mostly reads the pages that it wrote.
  const int runs = ceil_div(rows, kStoreRows);
  pool_.for_each(op.shape.kv_heads * runs, [&](int task, int thread) {
    const int first = task % runs * kStoreRows;
    for (int row = first; row < std::min(rows, first + kStoreRows); ++row) {
      rotate_and_store(step, op, row, task / runs,
                       reinterpret_cast<float*>(workspaces_[thread].data()));
    }
  });
}

void PagedAttention::rotate_and_store(const StepInput& step, const op::RotateAndStore& op, int row,
                                      int kv_head, float* spare_head) const {
  const StepSequence& sequence = sequence_of(step, row);
  const int position = sequence.first_position + row - sequence.first_row;
  const size_t size = op.shape.head_size;
  const float* table = row_of(op.rotary_table, row, 2 * op.pairs);
  const auto normalise = [&](float* head, const Norm& norm) {
    if (norm.weight) kernels_.rms_norm({head, size}, floats_of(norm.weight), norm.epsilon, head);
  };
  const auto turn = [&](float* head, const Norm& norm) {
    normalise(head, norm);
    rotate(head, head + op.pairs, table, op.pairs);
  };

  const size_t at = size_t{1} * row * op.shape.kv_heads + kv_head;
  const size_t q_width = size * group_size(op.shape);
  float* q = row_of(op.q, at, q_width);
  for (int head = 0; head < group_size(op.shape); ++head) turn(q + head * size, op.q_norm);
  if (const auto [beta, period] = op.query_growth; period > 0) {
    const int periods = position / period;
    kernels_.blend({q, q_width}, nullptr, q, 1 + beta * std::log(1.0f + periods), 1);
  }

  if (!op.k) return;
  float* k = row_of(op.k, at, size);
  const float* v = op.v ? row_of(op.v, at, size) : k;
  if (v == k || op.v_norm.weight) {
    std::copy_n(v, size, spare_head);
    normalise(spare_head, op.v_norm);
    v = spare_head;
  }
  turn(k, op.k_norm);
  format_.store(
      k, v, op.shape.head_size, position % kPageTokens,
      head_in_page(step, sequence, op.layer, position / kPageTokens, kv_head, op.shape, op.pool));
}

void PagedAttention::run(const StepInput& step, const op::Attend& op) {
  plan_tiles(step, op);
  for (LazyMemory& workspace : workspaces_) workspace.ensure(3 * sizeof(float) * tile_floats_);

  size_t split_floats = 0;
  for (QueryTile& tile : tiles_) {
    tile.first_partial = std::exchange(split_floats, split_floats + tile.segments * tile_floats_);
    tile.unfinished = tile.segments;
  }
  const bool split = pool_.size() > 1 && std::ssize(tiles_) < kTilesPerThread * pool_.size() &&
                     sizeof(float) * split_floats <= kMaxSplitBytes;
  if (!split) return run_whole(step, op);
  split_partials_.ensure(sizeof(float) * split_floats);
  run_split(step, op);
}

void PagedAttention::plan_tiles(const StepInput& step, const op::Attend& op) {
  const int tile_rows = std::max(1, kTileQueries / group_size(op.shape));
  tiles_.clear();
  int most_rows = 0;
  for (const StepSequence& sequence : step.sequences) {
    for (int kv_head = 0; kv_head < op.shape.kv_heads; ++kv_head) {
      for (int done = 0; done < sequence.rows; done += tile_rows) {
        const int rows = std::min(tile_rows, sequence.rows - done);
        const int position = sequence.first_position + done;
        const int first_segment = std::max(0, position + 1 - window_of(op)) / kSegmentTokens;
        tiles_.push_back({&sequence, kv_head, sequence.first_row + done, rows, position,
                          first_segment,
                          ceil_div(position + rows, kSegmentTokens) - first_segment});
        most_rows = std::max(most_rows, rows);
      }
    }
  }
  tile_floats_ = size_t{1} * most_rows * group_size(op.shape) * partial_floats(op.shape.head_size);
}

void PagedAttention::run_whole(const StepInput& step, const op::Attend& op) {
  pool_.for_each(static_cast<int>(tiles_.size()), [&](int task, int thread) {
    const QueryTile& tile = tiles_[task];
    auto* queries = reinterpret_cast<float*>(workspaces_[thread].data());
    float* merged = queries + tile_floats_;
    float* partials = merged + tile_floats_;
    gather_queries(op, tile, queries);
    attend(step, op, tile, 0, queries, merged);
    for (int segment = 1; segment < tile.segments; ++segment) {
      attend(step, op, tile, segment, queries, partials);
      merge(op, tile, partials, merged);
    }
    write_results(op, tile, merged);
  });
}

void PagedAttention::run_split(const StepInput& step, const op::Attend& op) {
  segment_tasks_.clear();
  for (int tile = 0; tile < std::ssize(tiles_); ++tile) {
    for (int segment = 0; segment < tiles_[tile].segments; ++segment) {
      segment_tasks_.push_back({tile, segment});
    }
  }
  pool_.for_each(static_cast<int>(segment_tasks_.size()), [&](int task, int thread) {
    const SegmentTask& own = segment_tasks_[task];
    QueryTile& tile = tiles_[own.tile];
    auto* queries = reinterpret_cast<float*>(workspaces_[thread].data());
    float* partials = reinterpret_cast<float*>(split_partials_.data()) + tile.first_partial;
    gather_queries(op, tile, queries);
    attend(step, op, tile, own.segment, queries, partials + own.segment * tile_floats_);
    if (std::atomic_ref(tile.unfinished).fetch_sub(1, std::memory_order_acq_rel) > 1) return;
    for (int segment = 1; segment < tile.segments; ++segment) {
      merge(op, tile, partials + segment * tile_floats_, partials);
    }
    write_results(op, tile, partials);
  });
}

void PagedAttention::attend(const StepInput& step, const op::Attend& op, const QueryTile& tile,
                            int segment, const float* queries, float* partials) const {
  const int first_block = (tile.first_segment + segment) * kSegmentPages;
  SegmentAttention work{.queries = queries,
                        .count = tile.rows * group_size(op.shape),
                        .group = group_size(op.shape),
                        .first_position = tile.first_position - first_block * kPageTokens,
                        .window = window_of(op),
                        .head_size = op.shape.head_size,
                        .soft_cap = op.soft_cap * std::numbers::log2e_v<float>,
                        .partials = partials};
  const int end_block =
      std::min(first_block + kSegmentPages, ceil_div(tile.first_position + tile.rows, kPageTokens));
  for (int block = first_block; block < end_block; ++block) {
    work.pages[block - first_block] =
        head_in_page(step, *tile.sequence, op.layer, block, tile.kv_head, op.shape, op.pool);
  }
  format_.attend(work);
}

void PagedAttention::merge(const op::Attend& op, const QueryTile& tile, const float* partials,
                           float* merged) const {
  const int stride = partial_floats(op.shape.head_size);
  for (int query = 0; query < tile.rows * group_size(op.shape); ++query) {
    kernels_.merge_partial(merged + query * stride, partials + query * stride, op.shape.head_size);
  }
}

void PagedAttention::gather_queries(const op::Attend& op, const QueryTile& tile, float* queries) {
  const size_t width = size_t{1} * group_size(op.shape) * op.shape.head_size;
  const float scale = op.scale * std::numbers::log2e_v<float>;
  for (int row = tile.first_row; row < tile.first_row + tile.rows; ++row, queries += width) {
    const float* q = floats_of(op.q) + (size_t{1} * row * op.shape.kv_heads + tile.kv_head) * width;
    for (size_t i = 0; i < width; ++i) queries[i] = q[i] * scale;
  }
}

void PagedAttention::write_results(const op::Attend& op, const QueryTile& tile,
                                   const float* merged) const {
  const int size = op.shape.head_size;
  const int group = group_size(op.shape);
  for (int query = 0; query < tile.rows * group; ++query, merged += partial_floats(size)) {
    const size_t row = tile.first_row + query / group;
    const size_t head = tile.kv_head * group + query % group;
    float total = merged[size + 1];
    if (op.sinks) {  // If this overflows, the result is 0, as it should be.
      total += std::exp2(floats_of(op.sinks)[head] * std::numbers::log2e_v<float> - merged[size]);
    }
    const size_t at = row * op.shape.heads + head;
    float* out = row_of(op.out, at, size);
    const float scale = 1 / total;
    for (int i = 0; i < size; ++i) out[i] = merged[i] * scale;
    if (op.gate) kernels_.times_sigmoid({out, out + size}, row_of(op.gate, at, size));
  }
}

}  // namespace weft::cpu
