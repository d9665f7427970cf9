#pragma once

#include <optional>

#include "backend/gpu/attention/pages.h"
#include "backend/gpu/device.h"

// The attention kernels' arguments and launches. backend.h says what they compute.
namespace weft::gpu {

inline constexpr int kMaxHeadSize = 512;

struct RotaryArguments {
  StepView step;
  const float* frequencies;
  int pairs;
  float scale;
  float* out;
};

void launch_rotary_table(Device& device, const RotaryArguments& arguments);

struct HeadNorm {
  const float* weight;
  float epsilon;
};

struct StoreArguments {
  StepView step;
  Pages pages;
  int heads;
  float* q;
  float* k;
  const float* v;
  HeadNorm q_norm;
  HeadNorm k_norm;
  HeadNorm v_norm;
  const float* rotary_table;
  int pairs;
  float growth_beta;
  int growth_period;
};

void launch_store(Device& device, const StoreArguments& arguments);

// Divides by multiplying, which a GPU does many times faster. Exact if n * divisor <= 2^31.
class Divisor {
 public:
  constexpr explicit Divisor(int divisor) : inverse_(((1u << 31) - 1) / divisor + 1) {}

  constexpr int quotient(int n) const {
    return static_cast<int>(uint64_t{inverse_} * static_cast<uint32_t>(n) >> 31);
  }

 private:
  uint32_t inverse_;
};

// How a launch's work is divided. A sequence's queries for one KV head are numbered row by row, and
// cut into tiles. The keys that a tile sees may be split among several blocks.
struct Division {
  // The launch takes the sequences with this many queries for each KV head, both included.
  int fewest_queries;
  int most_queries;
  int tile_queries = 1;
  Divisor by_tile_queries{tile_queries};
  int split_keys;  // The fewest that are worth a block.
  int spread;      // Keys are split until each KV head has about this many blocks. 0 splits none.
  int items;       // For each KV head: no fewer than the splits of all tiles.
};

// Attention over some keys, for one query: the weighted sum of values, the exponent that weights
// are relative to, and the sum of weights. Padding keeps the next one aligned.
constexpr int partial_floats(int head_size) { return head_size + 4; }

// Scores are in units of ln 2, so `scale` and `soft_cap` include a factor of log2(e).
struct AttendArguments {
  StepView step;
  Pages pages;
  int group = 1;  // Query heads for each KV head.
  Divisor by_group{group};
  Divisor by_head_size{pages.head_size};
  const float* q;
  float scale;
  int window;  // Positive.
  float soft_cap;
  const float* sinks;
  const float* gate;
  float* out;
  Division division;
  float* partials;  // [KV heads][items][tile_queries][partial_floats]
  int* counters;    // [KV heads][items]. Zero before and after a launch.
};

// A kernel for some head size and cache type, and what the host must know to divide work for it.
struct AttendKernel {
  int tile_queries;
  int split_keys;  // 0 if it cannot split.
  int blocks_per_multiprocessor;
  void (*launch)(Device& device, const AttendArguments& arguments);
};

// Decode kernels have tiles of few queries, and prefill kernels of many.
enum class Phase { Decode, Prefill };

AttendKernel plain_attention(const Device& device, const Pages& pages, Phase phase);

// These need MatrixUnits::Warp and a cache of 8 or 16 bits. They round queries and weights to f16.
AttendKernel decode_attention(const Device& device, const Pages& pages);
AttendKernel prefill_attention(const Device& device, const Pages& pages);

// The same for prefill with MatrixUnits::Warpgroup, if there is one for these pages.
std::optional<AttendKernel> warpgroup_attention(const Pages& pages);

}  // namespace weft::gpu
