#pragma once

#include <vector>

#include "backend/cpu/resources.h"
#include "base/thread_pool.h"

namespace weft::cpu {

enum class CacheType { F32, F16, Int8 };

// Writes K and V to pages and spreads attention over threads.
//
// A page holds each KV head in turn: K as [head_size][kPageTokens], then V as
// [kPageTokens][head_size], and in 8 bits a float scale for each token's K and then for its V.
//
// A task is one KV head for some tokens of a sequence, with all the query heads of its group. When
// that leaves threads idle, as in decode, each segment becomes a task, and whichever finishes last
// merges them.
class PagedAttention {
 public:
  PagedAttention(const Kernels& kernels, ThreadPool& pool, CacheType type);

  size_t page_bytes(const HeadShape& shape) const { return shape.kv_heads * head_bytes(shape); }

  void run(const StepInput& step, const op::RotateAndStore& op);
  void run(const StepInput& step, const op::Attend& op);

 private:
  // What differs between the types of cache.
  struct Format {
    size_t element_bytes;
    size_t scale_bytes;
    void (*store)(const float* k, const float* v, int size, int slot, std::byte* head);
    void (*attend)(const SegmentAttention& segment);
  };

  // Some tokens of a sequence, for one KV head.
  struct QueryTile {
    const StepSequence* sequence;
    int kv_head;
    int first_row;
    int rows;
    int first_position;
    int first_segment;
    int segments;
    size_t first_partial = 0;  // In split_partials_, as a count of floats.
    int unfinished = 0;
  };

  struct SegmentTask {
    int tile;
    int segment;
  };

  static Format format_of(CacheType type, const Kernels& kernels);
  size_t head_bytes(const HeadShape& shape) const;
  std::byte* head_in_page(const StepInput& step, const StepSequence& sequence, int layer, int block,
                          int kv_head, const HeadShape& shape, const Buffer* pool) const;
  void rotate_and_store(const StepInput& step, const op::RotateAndStore& op, int row, int kv_head,
                        float* spare_head) const;

  void plan_tiles(const StepInput& step, const op::Attend& op);
  void run_whole(const StepInput& step, const op::Attend& op);
  void run_split(const StepInput& step, const op::Attend& op);
  void attend(const StepInput& step, const op::Attend& op, const QueryTile& tile, int segment,
              const float* queries, float* partials) const;
  void merge(const op::Attend& op, const QueryTile& tile, const float* partials,
             float* merged) const;
  static void gather_queries(const op::Attend& op, const QueryTile& tile, float* queries);
  void write_results(const op::Attend& op, const QueryTile& tile, const float* merged) const;

  const Kernels& kernels_;
  ThreadPool& pool_;
  Format format_;
  std::vector<QueryTile> tiles_;
  std::vector<SegmentTask> segment_tasks_;
  size_t tile_floats_ = 0;  // The partials of the largest tile.
  std::vector<LazyMemory> workspaces_;
  LazyMemory split_partials_;
};

}  // namespace weft::cpu
