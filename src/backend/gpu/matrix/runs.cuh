#pragma once

#include <utility>

#include "backend/gpu/cuda/ptx.cuh"
#include "backend/gpu/matrix/product.h"

// Reading and decoding the runs of packed_format.h.
namespace weft::gpu {

template <Codes C>
struct Run {
  uint32_t words[code_bits(C)];
  uint32_t own_scale;
  uint32_t more_scales;
};

enum class Space { Global, Shared };

template <Codes C, Space From = Space::Global>
__device__ inline Run<C> load_run(const PackedFormat& format, const std::byte* piece, int index) {
  constexpr int kWords = code_bits(C);
  const auto* words = reinterpret_cast<const uint32_t*>(piece);
  Run<C> run{};
#pragma unroll
  for (int word = 0; word + 4 <= kWords; word += 4) {
    const uint4* own = reinterpret_cast<const uint4*>(words + word * kPieceRuns) + index;
    const uint4 four = From == Space::Global ? load_once(own) : *own;
    run.words[word] = four.x;
    run.words[word + 1] = four.y;
    run.words[word + 2] = four.z;
    run.words[word + 3] = four.w;
  }
#pragma unroll
  for (int word = kWords / 4 * 4; word < kWords; ++word) {
    run.words[word] = words[word * kPieceRuns + index];
  }
  if constexpr (has_scales(C)) {
    const uint32_t* scales = words + kWords * kPieceRuns;
    run.own_scale = reinterpret_cast<const uint16_t*>(scales)[index];
    if (format.scales >= Scales::F16WithMin) {
      const int shared = format.scales == Scales::F16WithMin ? index / 2 : index / kRowRuns;
      run.more_scales = scales[kPieceRuns / 2 + shared];
    }
  }
  return run;
}

// Settled at compile time, unless the codes come with several kinds of scales.
template <Codes C, Scales S>
__device__ inline bool has(const PackedFormat& format) {
  return go_together(C, S) && (!go_together(C, Scales::F16) || format.scales == S);
}

// weight = step * value + min, for each half of a run.
struct Steps {
  float step[2];
  float min[2];
};

template <Codes C>
__device__ inline Steps steps_of(const PackedFormat& format, const Run<C>& run, int index) {
  const uint32_t own = run.own_scale;
  const float2 more = unpack_halves<Half::F16>(run.more_scales);
  if (has<C, Scales::Nibbles>(format)) {
    return {{more.x * (own & 15), more.x * (own >> 8 & 15)},
            {more.y * (own >> 4 & 15), more.y * (own >> 12)}};
  }
  if (has<C, Scales::SubScales>(format)) {
    return {{more.x * static_cast<int8_t>(own), more.x * static_cast<int8_t>(own >> 8)}, {}};
  }
  float step = unpack_halves<Half::F16>(own).x;
  float min = 0;
  if (has<C, Scales::BF16>(format)) step = unpack_halves<Half::BF16>(own).x;
  if (has<C, Scales::F16WithMin>(format)) min = index % 2 == 0 ? more.x : more.y;
  if (has<C, Scales::SubScaleAndMin>(format)) {
    step = more.x * (own & 0xff);
    min = more.y * (own >> 8);
  }
  return {{step, step}, {min, min}};
}

// The table's bytes for the four low nibbles.
__device__ inline uint32_t look_up_nibbles(const PackedFormat& format, uint32_t nibbles) {
  const uint32_t low = __byte_perm(format.table[0], format.table[1], nibbles & 0x7777);
  const uint32_t high = __byte_perm(format.table[2], format.table[3], nibbles & 0x7777);
  return __byte_perm(low, high, mask_and_set(nibbles >> 1, 0x4444, 0x3210));
}

// Pairs of bf16. From 128 to 255 its mantissa counts in ones, so a code becomes a number without a
// conversion.
inline constexpr uint32_t k128 = 0x43004300;
inline constexpr uint32_t kOne = 0x3f803f80;
inline constexpr uint32_t kMinusOne = 0xbf80bf80;

constexpr bool is_signed(Codes codes) { return codes == Codes::Bits8 || codes == Codes::Table4; }

// For columns 2 * pair and the next: the values of signed codes, or 128 + the unsigned codes.
template <Codes C>
__device__ inline uint32_t code_pair(const PackedFormat& format, const Run<C>& run, int pair) {
  constexpr int kLow = low_plane_bits(C);
  constexpr int kHigh = code_bits(C) - kLow;
  const uint32_t word = run.words[pair * kLow / 16];
  uint32_t bits = word >> (pair * kLow % 16);
  if constexpr (C == Codes::Table4) {
    bits = __byte_perm(look_up_nibbles(format, word), look_up_nibbles(format, word >> 16),
                       0x4400 + 0x1111 * (pair % 4));
  }
  if constexpr (is_signed(C)) {
    // The sign bit turns the 128 that is taken off into 256.
    return fma_halves<Half::BF16>(mask_and_set(bits, 0x00800080, k128), kMinusOne,
                                  mask_and_set(bits, 0x007f007f, k128));
  } else {
    bits = mask_and_set(bits, ((1u << kLow) - 1) * 0x10001, k128);
    if constexpr (kHigh > 0) {
      const uint32_t high = run.words[kLow + pair * kHigh / 16];
      const int shift = pair * kHigh % 16 - kLow;
      bits = mask_and_set(shift >= 0 ? high >> shift : high << -shift,
                          ((1u << kHigh) - 1) * 0x10001 << kLow, bits);
    }
    return bits;
  }
}

template <Codes C>
__device__ inline uint32_t value_pair(const PackedFormat& format, const Run<C>& run, int pair) {
  const uint32_t codes = code_pair(format, run, pair);
  if constexpr (is_signed(C)) return codes;
  return fma_halves<Half::BF16>(k128 + format.offset * 0x10001, kMinusOne, codes);
}

// weight = step * (code_pair - zero) + rest, each a pair of bf16.
struct RoundedSteps {
  uint32_t zero;
  uint32_t step;
  uint32_t rest;
};

// Codes count from the one whose weight is nearest 0. From the minimum, a small weight would be the
// difference of two large rounded numbers.
template <Codes C>
__device__ inline RoundedSteps round_steps(const PackedFormat& format, float step, float min) {
  const auto twice = [](float value) { return pack_halves<Half::BF16>(value, value); };
  const bool has_min = has<C, Scales::F16WithMin>(format) ||
                       has<C, Scales::SubScaleAndMin>(format) || has<C, Scales::Nibbles>(format);
  if (!has_min) return {k128 + format.offset * 0x10001, twice(step), 0};
  const float code = __fdividef(-min, step);
  const uint32_t zero = twice(code > 0 && code < 127 ? 128 + code : 128);
  const float zero_code = unpack_halves<Half::BF16>(zero).x - 128;
  return {zero, twice(step), twice(fmaf(zero_code, step, min))};
}

// A thread's share of a tile's piece.
template <Codes C>
struct TilePiece {
  Run<C> runs[2];

  // The operands of the piece's eight matrix instructions.
  __device__ void decode(const PackedFormat& format, int lane, uint32_t (&operands)[8][4]) const {
#pragma unroll
    for (int strip = 0; strip < 2; ++strip) {
      if constexpr (has_scales(C)) {
        const Steps steps = steps_of(format, runs[strip], lane);
#pragma unroll
        for (int half = 0; half < 2; ++half) {
          const auto [zero, step, rest] = round_steps<C>(format, steps.step[half], steps.min[half]);
#pragma unroll
          for (int pair = 8 * half; pair < 8 * half + 8; ++pair) {
            uint32_t values = code_pair(format, runs[strip], pair);
            if constexpr (!is_signed(C)) values = fma_halves<Half::BF16>(zero, kMinusOne, values);
            operands[pair / 2][pair % 2 * 2 + strip] = fma_halves<Half::BF16>(values, step, rest);
          }
        }
      } else {
        // Times one. The compiler would put off a plain move until it stalls a wgmma.
        constexpr uint32_t kFactor = C == Codes::F16 ? 0x3c003c00 : kOne;
#pragma unroll
        for (int pair = 0; pair < 16; ++pair) {
          operands[pair / 2][pair % 2 * 2 + strip] =
              fma_halves<half_for(C)>(runs[strip].words[pair], kFactor, 0);
        }
      }
    }
  }
};

// On the host: calls visit(std::integral_constant<Enum, value>()).
template <auto First, auto Last, class Visit>
void with_constant(decltype(First) value, const Visit& visit) {
  using Enum = decltype(First);
  if (value == First) return visit(std::integral_constant<Enum, First>());
  if constexpr (First != Last) with_constant<Enum{static_cast<int>(First) + 1}, Last>(value, visit);
}

template <class Visit>
void with_tensor_codes(Codes codes, const Visit& visit) {
  with_constant<Codes::F16, Codes::Bits2>(codes, visit);
}

template <Codes C>
__device__ inline void read_exact_as(const PackedFormat& format, const std::byte* piece, int index,
                                     float (&weights)[kRunColumns]) {
  const Run<C> run = load_run<C>(format, piece, index);
  [[maybe_unused]] Steps steps{};
  if constexpr (has_scales(C)) steps = steps_of(format, run, index);
#pragma unroll
  for (int pair = 0; pair < kRunColumns / 2; ++pair) {
    float2 both;
    if constexpr (C == Codes::F32) {
      both = {__uint_as_float(run.words[2 * pair]), __uint_as_float(run.words[2 * pair + 1])};
    } else if constexpr (has_scales(C)) {
      both = unpack_halves<Half::BF16>(value_pair(format, run, pair));
      // The product is exact, so fusing it with the sum changes nothing.
      both = {fmaf(steps.step[pair / 8], both.x, steps.min[pair / 8]),
              fmaf(steps.step[pair / 8], both.y, steps.min[pair / 8])};
    } else {
      both = unpack_halves<half_for(C)>(run.words[pair]);
    }
    weights[2 * pair] = both.x;
    weights[2 * pair + 1] = both.y;
  }
}

// A run's weights as `dequantize` gives them.
template <int Index = 0>
__device__ inline void read_exact(const PackedFormat& format, const std::byte* piece, int index,
                                  float (&weights)[kRunColumns]) {
  if constexpr (Codes{Index} != Codes::Bits2) {
    if (format.codes != Codes{Index}) return read_exact<Index + 1>(format, piece, index, weights);
  }
  read_exact_as<Codes{Index}>(format, piece, index, weights);
}

}  // namespace weft::gpu
