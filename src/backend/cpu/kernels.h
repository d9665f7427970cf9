#pragma once

#include <array>
#include <cstddef>
#include <span>
#include <string_view>

#include "backend/step.h"
#include "base/dtype.h"

// The single-threaded kernels of one instruction set, behind plain function pointers. For a given
// set, each result depends only on its own inputs: never on what else is in the call.
namespace weft::cpu {

// One strip of a packed matrix, times some tokens.
struct StripProduct {
  const std::byte* weights;
  size_t panel_stride;
  int blocks;
  const std::byte* activations;  // At the start of a tile.
  int tokens;
  float* out;  // [tokens][rows of a strip]
};

// Activations are kept in tiles of tokens, as [tile][block][token in the tile], so that a kernel
// reads them in one sequential stream.
struct MatrixKernel {
  DType type;
  int tile_tokens;
  size_t activation_block_bytes;
  void (*prepare)(std::span<const float> values, int token, std::byte* activations);
  void (*multiply)(const StripProduct& product);
};

// Softmax is taken over segments at fixed positions, and the segments are merged in order.
// Prefill and decode therefore add in the same order, however the work is split.
inline constexpr int kSegmentPages = 8;
inline constexpr int kSegmentTokens = kSegmentPages * kPageTokens;

// A query's result over some keys: head_size weighted sums, the largest score, the total weight.
constexpr int partial_floats(int head_size) { return head_size + 16; }

// The queries of one KV head against one segment.
struct SegmentAttention {
  const float* queries;  // [count][head_size], scaled so that weights are powers of two.
  int count;
  int group;           // Query i belongs to token i / group.
  int first_position;  // Of the first token, counted from the segment's start.
  int window;          // Positive.
  int head_size;
  // This head's part of each page: K as [head_size][kPageTokens], then V as
  // [kPageTokens][head_size].
  std::array<const std::byte*, kSegmentPages> pages;
  float* partials;  // [count][partial_floats]
};

struct Kernels {
  std::string_view name;
  int lanes;
  std::array<MatrixKernel, kDTypeCount> matrix;
  MatrixKernel exact_bf16;  // Keeps activations in f32, where matrix[BF16] may round them.

  void (*attend_f16)(const SegmentAttention& segment);
  void (*attend_f32)(const SegmentAttention& segment);
  void (*merge_partial)(float* merged, const float* partial, int head_size);

  void (*rms_norm)(std::span<const float> in, const float* weight, float epsilon, float* out);
  void (*add)(std::span<float> sum, const float* addend);
  void (*gate)(std::span<float> gate, const float* up);  // gate = silu(gate) * up
  float (*maximum)(std::span<const float> values);       // NaN if any is.
  // out = exp((in - shift) * scale); returns their sum.
  double (*exponentials)(std::span<const float> in, float shift, float scale, float* out);
};

// The sets that this processor can run, best first.
std::span<const Kernels* const> runnable_kernels();

// The best of them, or the one that WEFT_CPU_ISA names.
const Kernels& choose_kernels();

}  // namespace weft::cpu
