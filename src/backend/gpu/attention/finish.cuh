#pragma once

#include "backend/gpu/attention/quad.cuh"
#include "backend/gpu/attention/work.cuh"

// From partial attention to results: merging, sinks and gates.
namespace weft::gpu {

// The exponent of a query that has seen no key. Being finite, it can be subtracted from itself.
inline constexpr float kNoExponent = -1e30f;
inline constexpr float kLog2E = 1.44269504f;

__device__ inline float softly_capped(float score, float cap, float inverse_cap) {
  return cap * tanhf(score * inverse_cap);
}

// What a query's weighted sum of values is multiplied by. If a sink overflows, that is rightly 0.
__device__ inline float final_factor(const AttendArguments& a, const Work& work, int query,
                                     float exponent, float total) {
  if (a.sinks) total += fast_exp2(a.sinks[work.head(a, query)] * kLog2E - exponent);
  return __fdividef(1, total);
}

__device__ inline void write_quad(const AttendArguments& a, size_t at, Quad sums, float factor,
                                  bool is_gated) {
  const Quad gate = is_gated ? load_quad(a.gate + at) : Quad{};
#pragma unroll
  for (int i = 0; i < 4; ++i) {
    sums[i] *= is_gated ? __fdividef(factor, 1 + fast_exp2(-kLog2E * gate[i])) : factor;
  }
  store_quad(a.out + at, sums);
}

// Four elements of a partial, with its exponent and total.
struct PartialQuad {
  Quad sums{};
  float exponent = kNoExponent;
  float total = 0;
};

// Merges, in order, `count` partials that lie `stride` floats apart. `Batch` are loaded at a time.
template <int Batch>
__device__ PartialQuad merge_partials(const float* partial, int count, int stride, int size,
                                      int element) {
  PartialQuad merged;
  for (int first = 0; first < count; first += Batch) {
    PartialQuad parts[Batch];
    float exponent = merged.exponent;
#pragma unroll
    for (int i = 0; i < Batch; ++i) {
      const float* from = partial + min(first + i, count - 1) * stride;
      const float2 ending = *reinterpret_cast<const float2*>(from + size);
      parts[i] = {load_quad(from + element), ending.x, ending.y};
      exponent = fmaxf(exponent, ending.x);
    }
    const float kept = fast_exp2(merged.exponent - exponent);
    merged.exponent = exponent;
    merged.total *= kept;
#pragma unroll
    for (int j = 0; j < 4; ++j) merged.sums[j] *= kept;
#pragma unroll
    for (int i = 0; i < Batch; ++i) {
      const float factor = first + i < count ? fast_exp2(parts[i].exponent - exponent) : 0;
      merged.total += factor * parts[i].total;
#pragma unroll
      for (int j = 0; j < 4; ++j) merged.sums[j] += factor * parts[i].sums[j];
    }
  }
  return merged;
}

__device__ inline void write_result(const AttendArguments& a, const Work& work, int query,
                                    int element, const PartialQuad& partial) {
  const size_t at = work.offset(a, query) + element;
  const float factor = final_factor(a, work, query, partial.exponent, partial.total);
  write_quad(a, at, partial.sums, factor, a.gate != nullptr);
}

// Whether the tile's other splits have all written their partials. The whole block takes part.
__device__ inline bool is_last_split(const AttendArguments& a, const Work& work) {
  __shared__ bool is_last;
  __syncthreads();
  if (threadIdx.x == 0) {
    is_last = count_arrival(a.counters + work.first_slot) == work.splits - 1;
    if (is_last) a.counters[work.first_slot] = 0;
  }
  __syncthreads();
  return is_last;
}

// Ends a block whose partials are in shared memory, as [Parts][part_queries][partial_floats]. The
// last of a tile's splits to get here merges them all, in an order that does not depend on timing.
template <int Parts>
__device__ void finish_tile(const AttendArguments& a, const Work& work, const float* own,
                            int part_queries) {
  const int size = a.pages.head_size;
  const int floats = partial_floats(size);
  const int slot_floats = a.division.tile_queries * floats;
  const size_t first_partial = size_t{1} * work.first_slot * slot_floats;
  for (int i = 4 * threadIdx.x; i < work.queries * size; i += 4 * blockDim.x) {
    const int query = a.by_head_size.quotient(i);
    const int element = i - query * size;
    const PartialQuad partial =
        merge_partials<Parts>(own + query * floats, Parts, part_queries * floats, size, element);
    if (work.splits == 1) {
      write_result(a, work, query, element, partial);
      continue;
    }
    float* to = a.partials + first_partial + work.split * slot_floats + query * floats;
    store_quad(to + element, partial.sums);
    if (element == 0) store_quad(to + size, {{partial.exponent, partial.total, 0, 0}});
  }
  if (work.splits == 1 || !is_last_split(a, work)) return;
  for (int i = 4 * threadIdx.x; i < work.queries * size; i += 4 * blockDim.x) {
    const int query = a.by_head_size.quotient(i);
    const int element = i - query * size;
    const float* first = a.partials + first_partial + query * floats;
    write_result(a, work, query, element,
                 merge_partials<8>(first, work.splits, slot_floats, size, element));
  }
}

}  // namespace weft::gpu
