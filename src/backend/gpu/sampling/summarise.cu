// The first half of sampling, spread over the whole device:
//
//     logits   | stretch | stretch | stretch | stretch | stretch | ...      a row
//                 warp      warp      warp      warp      warp
//              |                 block                 |
//
// It applies edits and the mask, and sums each stretch up. One row is bound by the latency of a
// single load, and many by memory.

#include "backend/gpu/sampling/logits.cuh"
#include "base/arithmetic.h"

namespace weft::gpu {
namespace {

constexpr int kSummariseThreads = 256;

__device__ bool is_allowed(const SampleView& sample, int id) {
  return !sample.allowed || (sample.allowed[id / 32] >> (id % 32) & 1) != 0;
}

// For the ids in [first, end).
__device__ void write_edited(const SampleView& sample, const float* raw, int first, int end) {
#pragma unroll 4
  for (int id = first + threadIdx.x; id < end; id += kSummariseThreads) {
    const float logit = raw[id];
    sample.edited[id] = is_allowed(sample, id) ? logit : -INFINITY;
  }
  __syncthreads();
  for (int i = threadIdx.x; i < sample.edit_count; i += kSummariseThreads) {
    const EditView edit = sample.edits[i];
    if (edit.token < first || edit.token >= end || !is_allowed(sample, edit.token)) continue;
    const float logit = raw[edit.token];
    sample.edited[edit.token] =
        (logit > 0 ? logit / edit.repetition : logit * edit.repetition) + edit.bias;
  }
  __syncthreads();
}

template <int Width>
__device__ LogitSummary summarise(const LaneLogits<Width>& logits, float temperature) {
  float largest = -INFINITY;
  int first_largest = logits.id(0);
#pragma unroll
  for (int j = 0; j < logits.kCount; ++j) {
    const float logit = fminf(logits.values[j], INFINITY);  // NaN becomes infinity.
    if (logit > largest) first_largest = logits.id(j);
    largest = fmaxf(largest, logit);
  }
  const RankKey best = Warp<Width>::reduce(rank_key(largest, first_largest), larger_key);
  LogitSummary summary{logit_of(best), id_of(best), INFINITY, 0};
  if (temperature == 0 || summary.largest == -INFINITY) return summary;

  const float scale = kLog2OfE / temperature;
#pragma unroll
  for (const float logit : logits.values) {
    if (logit > -INFINITY) summary.least = fminf(summary.least, logit);
    summary.total += fast_exp2((logit - summary.largest) * scale);
  }
  summary.least = -Warp<Width>::largest(-summary.least);
  summary.total = Warp<Width>::sum(summary.total);
  return summary;
}

template <int Width>
__global__ void __launch_bounds__(kSummariseThreads)
    summarise_kernel(const __grid_constant__ SampleArguments a) {
  constexpr int kWarps = kSummariseThreads / Width;
  allow_next_launch();
  const SampleView sample = a.samples[blockIdx.x];
  await_inputs();

  const float* raw = a.logits + size_t{blockIdx.x} * a.vocabulary;
  const int first_stretch = blockIdx.y * kWarps;
  if (sample.edited) {
    const int end = (first_stretch + kWarps) * kStretchLogits;
    write_edited(sample, raw, first_stretch * kStretchLogits,
                 end < a.vocabulary ? end : a.vocabulary);
  }

  const int stretch = first_stretch + Warp<Width>::index();
  if (stretch >= a.stretch_count) return;
  Stretch& out = a.stretches[size_t{blockIdx.x} * a.stretch_count + stretch];
  if (sample.forced < 0) {
    const LogitSummary summary = summarise<Width>(
        {sample.edited ? sample.edited : raw, a.vocabulary, stretch}, sample.temperature);
    if (Warp<Width>::lane() == 0) out.edited = summary;
  }
  if (sample.logprobs >= 0) {
    const LogitSummary summary = summarise<Width>({raw, a.vocabulary, stretch}, 1);
    if (Warp<Width>::lane() == 0) out.raw = summary;
  }
}

}  // namespace

void launch_summarise(Device& device, const SampleArguments& arguments) {
  with_warp_width(device, [&](auto width) {
    constexpr int kWidth = decltype(width)::value;
    const LaunchShape shape{
        .blocks = arguments.rows,
        .blocks_y = ceil_div(arguments.stretch_count, kSummariseThreads / kWidth),
        .threads = kSummariseThreads};
    launch<summarise_kernel<kWidth>>(device, "sample.summarise", shape, arguments);
  });
}

}  // namespace weft::gpu
