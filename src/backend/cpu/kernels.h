#pragma once

#include <array>
#include <cstddef>
#include <span>
#include <string_view>

#include "backend/gating.h"
#include "base/dtype.h"
#include "cache/page.h"

// The single-threaded kernels of one instruction set, behind plain function pointers. For a given
// set, each result depends only on its own inputs: never on what else is in the call.
namespace weft::cpu {

// Adding this to a small float rounds it to a whole number, and leaves that in the low bits.
inline constexpr float kRounder = 0x1.8p23f;

// Some panels of one strip of a packed matrix, times some tokens.
struct StripProduct {
  const std::byte* weights;
  size_t panel_stride;
  int panels;  // 1, 2 or all.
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
  float soft_cap;  // In the units of the scaled scores; 0 is none.
  // This head's part of each page: K as [head_size][kPageTokens], then V as
  // [kPageTokens][head_size]. In 8 bits, a float scale for each key follows, and one for each
  // value.
  std::array<const std::byte*, kSegmentPages> pages;
  float* partials;  // [count][partial_floats]
};

// silu of a causal convolution, for the channels of one head.
struct Convolution {
  const float* weights;  // [taps][size]
  const float* history;  // [taps - 1][size]: the inputs before the first token.
  const float* in;
  size_t in_stride;
  size_t size;
  int taps;
  int tokens;
  float length;  // If not 0, each result is scaled to this Euclidean length.
  float* out;    // [tokens][size]

  const float* input(int token) const {
    return token >= 0 ? in + token * in_stride : history + (token + taps - 1) * size;
  }
};

// Takes one head's state through some tokens. Only the kernel knows its layout.
struct DeltaRule {
  const float* from;
  float* to;  // May be `from`.
  int key_size;
  int value_size;
  int tokens;
  const float* queries;  // [tokens][key_size], as are the keys.
  const float* keys;
  const float* decays;  // One a token, as are the strengths.
  const float* strengths;
  float* values;  // [tokens][value_size]. The results replace them.
};

// Each returns the bytes that it read, or its multiplications and additions.
struct PeakLoops {
  double (*read)(std::span<const std::byte> bytes, int streams);
  double (*int8)(int rounds);
  double (*bf16)(int rounds);
  double (*f32)(int rounds);
};

struct Kernels {
  std::string_view name;
  int lanes;
  std::array<MatrixKernel, kDTypeCount> matrix;
  MatrixKernel exact_bf16;  // Keeps activations in f32, where matrix[BF16] may round them.

  void (*attend_f16)(const SegmentAttention& segment);
  void (*attend_f32)(const SegmentAttention& segment);
  void (*attend_int8)(const SegmentAttention& segment);
  void (*merge_partial)(float* merged, const float* partial, int head_size);

  void (*convolve)(const Convolution& work);
  void (*delta_rule)(const DeltaRule& work);

  void (*rms_norm)(std::span<const float> in, const float* weight, float epsilon, float* out);
  void (*add)(std::span<float> sum, const float* addend);
  // out = (base + in * weight) * scale, where a null base is zeros.
  void (*blend)(std::span<float> out, const float* base, const float* in, float weight,
                float scale);
  void (*gate)(std::span<float> gate, const float* up, const Gating& gating);
  void (*times_sigmoid)(std::span<float> values, const float* gate);
  void (*soft_cap)(std::span<float> values, float cap);
  float (*maximum)(std::span<const float> values);  // NaN if any is.
  // out = exp((in - shift) * scale); returns their sum.
  double (*exponentials)(std::span<const float> in, float shift, float scale, float* out);

  PeakLoops peaks;
};

// The sets that this processor can run, best first.
std::span<const Kernels* const> runnable_kernels();

// The best of them, or the one that WEFT_CPU_ISA names.
const Kernels& choose_kernels();

}  // namespace weft::cpu
