// The second half of sampling. A block takes a row, and starts from the summaries of its stretches,
// which are all that a greedy row needs.
//
// Top-k, min-p and top-p each raise a floor among the tokens' keys. The tokens from the floor up
// then share out the draw in order of id: first the stretch is found, and then the token in it.
// Weights are fixed-point, so no result depends on the order of a sum.
//
// With a sharp distribution it is bound by the latency of its barriers. With a flat one it reads
// the whole row three times from L2, and is bound by one multiprocessor's instructions.

#include <cfloat>

#include "backend/gpu/sampling/select.cuh"
#include "backend/step.h"
#include "base/arithmetic.h"

namespace weft::gpu {
namespace {

static_assert(kMaxLikeliest <= SelectSpace::kListKeys);

// All weights together come to between 2^kMassBits and twice that.
constexpr int kMassBits = 40;
// A token this many temperatures under the likeliest has a weight that rounds to 0.
constexpr float kWeightlessDepth = 29;

struct CountTokens {
  __device__ uint64_t operator()(float /*logit*/) const { return 1; }
};

struct WeighTokens {
  __device__ WeighTokens(const LogitSummary& whole, float temperature)
      : largest(whole.largest), scale(kLog2OfE / temperature) {
    const float power_of_two = __uint_as_float(__float_as_uint(whole.total) & 0x7f800000u);
    unit = static_cast<float>(uint64_t{1} << kMassBits) / power_of_two;
  }

  __device__ uint64_t operator()(float logit) const {
    return __float2ull_rn(fast_exp2((logit - largest) * scale) * unit);
  }

  float largest;
  float scale;
  float unit;  // The likeliest token's weight.
};

// Joins the summaries of a row's stretches.
template <int Width>
__device__ LogitSummary summarise_row(const LogitRow<Width>& row, float temperature) {
  RankKey best = 0;
  for (int stretch = threadIdx.x; stretch < row.stretch_count; stretch += blockDim.x) {
    best = larger_key(best, row.best_of(stretch));
  }
  best = block_largest<Width>(best);
  LogitSummary whole{logit_of(best), id_of(best), INFINITY, 0};
  if (!(fabsf(whole.largest) <= FLT_MAX)) whole.first_largest = kNoToken;
  if (temperature == 0 || whole.first_largest == kNoToken) return whole;

  const float scale = kLog2OfE / temperature;
  for (int stretch = threadIdx.x; stretch < row.stretch_count; stretch += blockDim.x) {
    const LogitSummary part = row.summary(stretch);
    whole.least = fminf(whole.least, part.least);
    whole.total = fmaf(part.total, fast_exp2((part.largest - whole.largest) * scale), whole.total);
  }
  whole.least = logit_of(block_least<Width>(least_key(whole.least)));
  whole.total = block_sum<Width>(whole.total);
  return whole;
}

// Sets each stretch's kept_mass, and returns their sum.
template <int Width>
__device__ uint64_t weigh_kept(const LogitRow<Width>& row, RankKey floor,
                               const WeighTokens& weigh) {
  const float floor_logit = logit_of(floor);
  const auto last_id = static_cast<uint32_t>(id_of(floor));
  uint64_t all = 0;
  for (int stretch = Warp<Width>::index(); stretch < row.stretch_count;
       stretch += blockDim.x / Width) {
    uint64_t mass = 0;
    if (row.summary(stretch).largest >= floor_logit) {
      const LaneLogits<Width> own(row.logits, row.vocabulary, stretch);
#pragma unroll
      for (int j = 0; j < own.kCount; ++j) {
        const float logit = own.values[j];
        const bool wins_tie = logit == floor_logit && static_cast<uint32_t>(own.id(j)) <= last_id;
        if (logit > floor_logit || wins_tie) mass += weigh(logit);
      }
      mass = Warp<Width>::sum(mass);
    }
    if (Warp<Width>::lane() == 0) {
      row.stretches[stretch].kept_mass = mass;
      all += mass;
    }
  }
  return block_sum<Width>(all);
}

// The key below which tokens weigh less than this share of the likeliest.
__device__ RankKey floor_for_share(const LogitSummary& whole, float temperature, float log_share) {
  return least_key(fmaxf(fmaf(temperature, log_share, whole.largest), -FLT_MAX));
}

// The least key that top-k, top-p and min-p all keep.
template <int Width>
__device__ RankKey find_floor(SelectSpace& space, const LogitRow<Width>& row,
                              const LogitSummary& whole, const SampleView& sample,
                              const WeighTokens& weigh) {
  RankKey floor = floor_for_share(whole, sample.temperature, -kWeightlessDepth);
  const auto raise_to_share = [&](float share) {
    floor = larger_key(floor, floor_for_share(whole, sample.temperature, logf(share)));
  };
  float mass = whole.total * weigh.unit;
  if (sample.top_k > 0) {
    floor = find_cut(space, row, whole, floor, CountTokens(), sample.top_k);
    if (sample.top_p < 1) mass = static_cast<float>(weigh_kept(row, floor, weigh));
  }
  // Top-p has its mass now, so min-p may go ahead of it and spare it work.
  if (sample.min_p > 0) raise_to_share(sample.min_p);
  if (sample.top_p >= 1) return floor;

  // All tokens below this together hold less than top-p leaves out.
  raise_to_share(fminf(0.5f * (1 - sample.top_p) * mass / weigh.unit / row.vocabulary, 0.5f));
  const uint64_t goal = __float2ull_rn(fmaxf(sample.top_p * mass, 1));
  return find_cut(space, row, whole, floor, weigh, goal);
}

// mass * draw / 2^32, rounded down. The mass has at most 48 bits.
__device__ uint64_t part_of(uint64_t mass, uint32_t draw) {
  return ((mass >> 16) * draw + ((mass & 0xffff) * draw >> 16)) >> 16;
}

template <int Width>
__device__ int pick(SelectSpace& space, const LogitRow<Width>& row, const SampleView& sample) {
  const LogitSummary whole = summarise_row(row, sample.temperature);
  if (sample.temperature == 0 || whole.first_largest == kNoToken) return whole.first_largest;

  const WeighTokens weigh(whole, sample.temperature);
  const RankKey floor = find_floor(space, row, whole, sample, weigh);
  const uint64_t goal = part_of(weigh_kept(row, floor, weigh), sample.draw) + 1;
  const Crossing stretch = find_crossing<Width>(
      row.stretch_count, goal, [&](int index) { return row.stretches[index].kept_mass; });
  const int first = stretch.index * kStretchLogits;
  const auto kept_weight = [&](int index) -> uint64_t {
    const int id = first + index;
    const float logit = id < row.vocabulary ? row.logits[id] : -INFINITY;
    return rank_key(logit, id) >= floor ? weigh(logit) : 0;
  };
  return first + find_crossing<Width>(kStretchLogits, stretch.rest, kept_weight).index;
}

template <int Width>
__device__ void write_likeliest(SelectSpace& space, const LogitRow<Width>& row,
                                const LogitSummary& whole, const SampleView& sample) {
  const int count = sample.logprobs;
  const RankKey cut = find_cut(space, row, whole, least_key(-INFINITY), CountTokens(), count);
  space.clear_list();
  row.for_each([&](float logit) { return logit >= logit_of(cut); },
               [&](float logit, int id) {
                 if (rank_key(logit, id) >= cut) space.append(rank_key(logit, id));
               });
  __syncthreads();
  for (int i = threadIdx.x; i < count; i += blockDim.x) {
    const RankKey key = space.list[i];
    int rank = 0;
    for (int other = 0; other < count; ++other) rank += space.list[other] > key ? 1 : 0;
    sample.likeliest[rank] = {id_of(key), logit_of(key)};
  }
}

template <int Width>
__global__ void __launch_bounds__(kMaxBlockThreads, 1)
    choose_kernel(const __grid_constant__ SampleArguments a) {
  __shared__ SelectSpace space;
  allow_next_launch();
  const SampleView sample = a.samples[blockIdx.x];
  await_inputs();

  const LogitRow<Width> raw{a.logits + size_t{blockIdx.x} * a.vocabulary,
                            a.stretches + size_t{blockIdx.x} * a.stretch_count, a.vocabulary,
                            a.stretch_count, true};
  LogitRow<Width> edited = raw;
  edited.is_raw = false;
  if (sample.edited) edited.logits = sample.edited;

  Choice choice{{sample.forced, 0}, 0, 0};
  if (sample.forced < 0) choice.token.id = pick(space, edited, sample);
  if (choice.token.id != kNoToken && sample.logprobs >= 0) {
    const LogitSummary whole = summarise_row(raw, 1);
    choice = {{choice.token.id, raw.logits[choice.token.id]}, whole.largest, whole.total};
    if (whole.first_largest == kNoToken) choice.token.id = kNoToken;
    if (choice.token.id != kNoToken && sample.logprobs > 0) {
      write_likeliest(space, raw, whole, sample);
    }
  }
  if (threadIdx.x == 0) {
    a.chosen[blockIdx.x] = choice.token.id;
    *sample.choice = choice;
  }
}

}  // namespace

void launch_choose(Device& device, const SampleArguments& arguments) {
  // By the vocabulary alone, so that the batch changes no bit of a row's total.
  const LaunchShape shape{.blocks = arguments.rows,
                          .threads = threads_for(ceil_div(arguments.vocabulary, 32))};
  with_warp_width(device, [&](auto width) {
    launch<choose_kernel<decltype(width)::value>>(device, "sample.choose", shape, arguments);
  });
}

}  // namespace weft::gpu
