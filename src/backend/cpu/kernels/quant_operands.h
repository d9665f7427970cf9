#pragma once

#include "backend/cpu/kernels/product.h"

namespace weft::cpu {

// The two sides of an integer product for one quantised format: activations rounded to 8 bits
// with a scale for each block, and unsigned weight codes. Integer sums are exact, in whichever of
// three ways an instruction set takes them:
//
//   - With a wide dot product, four bytes times four bytes go into a 32-bit sum.
//   - Without one, codes of up to 6 bits go into two 16-bit sums ("short sums"), which are widened
//     once at the end of a chain of steps.
//   - Larger codes would saturate those, so both sides are widened first ("short operands").
template <class Isa, DType Type>
struct QuantOperands {
  using V = Vector<Isa>;
  using Floats = typename Isa::Floats;
  using Words = typename Isa::Words;
  using SignedWords = typename Isa::SignedWords;
  using Shorts = typename Isa::Shorts;
  using SignedShorts = typename Isa::SignedShorts;

  static constexpr QuantFormat kFormat = quant_format(Type);
  static constexpr PackedLayout kLayout = packed_layout(Type);
  static constexpr bool kShortOperands = !Isa::kWideDot && kFormat.max_magnitude > 32;
  static constexpr bool kShortSums = !Isa::kWideDot && !kShortOperands;
  // The largest activation. Short operands have four more bits at no cost; a block's 32-bit sum
  // has room for no more.
  static constexpr int kRange = kShortOperands ? 127 * 16 : 127;
  static constexpr bool kOverflows = kFormat.group / 2 * kFormat.max_magnitude * 127 > 32767;
  static constexpr int kChain = kShortSums && kOverflows ? 16 : kFormat.group;  // In weights.
  // Where codes must be signed, those of 8 bits lose their offset as they are unpacked.
  static constexpr bool kFlipsCodes = Isa::kSignedCodes && kFormat.offset == 128;
  static constexpr int kOffset = kFlipsCodes ? 0 : kFormat.offset;
  static constexpr int kRuns = kFormat.block / 32;
  static constexpr int kRunChains = 32 / kChain;
  static constexpr int kRunSteps = kShortOperands ? 16 : 8;
  static constexpr int kMinPairs = kFormat.has_min ? kFormat.groups() / 2 : 0;

  // Short operands take a quad in two steps: its even bytes, then its odd ones.
  static constexpr int activation_index(int step) {
    return kShortOperands ? step % 2 * kQuadsPerRun + step / 2 : step;
  }

  struct Activations {
    uint32_t steps[kRuns][kRunSteps];
    // A chain's sum starts here, which takes the format's offset off every code.
    [[no_unique_address]] std::array<uint32_t, kOffset ? kRuns * kRunChains : 0> starts;
    // The sums of groups, as 16-bit pairs, for the minimums.
    std::array<uint32_t, kFormat.has_min ? std::max(kMinPairs, 1) : 0> group_sums;
    float scale;
  };

  static void prepare_block(const float* __restrict values, Activations& __restrict out) {
    // Compared as integers, so that a NaN wins and reaches the result.
    SignedWords magnitude{};
    WEFT_UNROLL
    for (int i = 0; i < kFormat.block; i += Isa::kLanes) {
      magnitude = V::max(V::template load<SignedWords>(values + i) & 0x7fffffff, magnitude);
    }
    const auto largest = std::bit_cast<float>(V::largest_lane(magnitude));
    const float factor = largest > 1e-30f ? kRange / largest : 0;
    out.scale = largest / kRange;
    out.group_sums.fill(0);
    for (int run = 0; run < kRuns; ++run) prepare_run(values + 32 * run, factor, run, out);
  }

  struct Packed : PackedCursor<Isa, Type> {
    WEFT_INLINE Words operand(int v, int run, int step) const {
      const int quad = kShortOperands ? step / 2 : step;
      Words codes = plane_bits<kLayout.low>(v, run, quad);
      if constexpr (kLayout.high.width > 0) codes |= plane_bits<kLayout.high>(v, run, quad);
      if constexpr (!kFormat.table.empty()) {
        codes = Isa::shuffle_bytes(V::repeat_16_bytes(kFormat.table.data()), codes);
      }
      if constexpr (kShortOperands) {
        const auto pairs = __builtin_bit_cast(Shorts, codes);
        return __builtin_bit_cast(Words, step % 2 == 0 ? pairs & 0xff : pairs >> 8);
      }
      return kFlipsCodes ? codes ^ 0x80808080 : codes;
    }

    // In each 16-bit half for short sums; otherwise in the whole lane.
    WEFT_INLINE Words sub_scale(int v, unsigned group) const {
      Words bytes = this->word(v, group / 4, group % 4);  // Loaded askew: it is the low byte.
      if constexpr (kFormat.nibble_scales) bytes &= 15;
      if constexpr (kShortSums) {
        static constexpr uint8_t kLowBytes[] = {0, 0, 0, 0, 4, 4, 4, 4, 8, 8, 8, 8, 12, 12, 12, 12};
        bytes = Isa::shuffle_bytes(bytes, V::repeat_16_bytes(kLowBytes));
        return __builtin_bit_cast(Words, __builtin_bit_cast(SignedShorts, bytes) >> 8);
      }
      return __builtin_bit_cast(Words, __builtin_bit_cast(SignedWords, bytes << 24) >> 24);
    }

    // The sub-minimums of two groups, in the places that min_pair_of gives.
    WEFT_INLINE Words min_pair(int v, int pair) const {
      const Words bytes = this->word(v, kLayout.first_min_word + pair / 2) >> (pair % 2 * 8);
      return kFormat.nibble_scales ? (bytes >> 4) & 0x000f000f : bytes & 0x00ff00ff;
    }

    WEFT_INLINE Floats scale(int v) const {
      return kFormat.bf16_scale ? V::load_bf16(this->half(v, 0)) : Isa::load_f16(this->half(v, 0));
    }
    WEFT_INLINE Floats min_scale(int v) const { return Isa::load_f16(this->half(v, 1)); }

   private:
    template <BitPlane Plane>
    WEFT_INLINE Words plane_bits(int v, int run, int quad) const {
      const Words word =
          this->word(v, kLayout.first_code_word + run * kFormat.code_bits + Plane.word(quad));
      const int right = Plane.shift(quad) - Plane.first_bit;
      return (right >= 0 ? word >> right : word << -right) & (Plane.mask() << Plane.first_bit);
    }
  };

  struct UnpackedBlock {
    Words operands[kRuns][kRunSteps][kTilePanels];
    Floats scales[kFormat.has_min ? 2 : 1][kTilePanels];
    // The sub-scales and then the pairs of sub-minimums.
    Words sub_scales[kFormat.groups() + kMinPairs][kTilePanels];
  };

  struct Unpacked {
    const UnpackedBlock* block;

    WEFT_INLINE Words operand(int v, int run, int step) const {
      return block->operands[run][step][v];
    }
    WEFT_INLINE Words sub_scale(int v, unsigned group) const { return block->sub_scales[group][v]; }
    WEFT_INLINE Words min_pair(int v, int pair) const {
      return block->sub_scales[kFormat.groups() + pair][v];
    }
    WEFT_INLINE Floats scale(int v) const { return block->scales[0][v]; }
    WEFT_INLINE Floats min_scale(int v) const { return block->scales[1][v]; }
    template <int, int>
    WEFT_INLINE void prefetch(int) const {}
    WEFT_INLINE void advance() { ++block; }
  };

  static void unpack(const Packed& packed, UnpackedBlock& __restrict out) {
    for (int run = 0; run < kRuns; ++run) {
      packed.template prefetch<kTilePanels, kRuns>(run);
      WEFT_UNROLL
      for (int i = 0; i < kRunSteps * kTilePanels; ++i) {
        const int step = i / kTilePanels;
        out.operands[run][step][i % kTilePanels] = packed.operand(i % kTilePanels, run, step);
      }
    }
    for (int v = 0; v < kTilePanels; ++v) {
      out.scales[0][v] = packed.scale(v);
      if constexpr (kFormat.has_min) out.scales[1][v] = packed.min_scale(v);
      if constexpr (kFormat.has_sub_scales()) {
        for (int g = 0; g < kFormat.groups(); ++g) out.sub_scales[g][v] = packed.sub_scale(v, g);
        for (int pair = 0; pair < kMinPairs; ++pair) {
          out.sub_scales[kFormat.groups() + pair][v] = packed.min_pair(v, pair);
        }
      }
    }
  }

 private:
  // Of each four groups, the even ones make a pair and then the odd ones.
  static constexpr std::pair<int, int> min_pair_of(int group) {
    return {group / 4 * 2 + group % 2, group / 2 % 2 * 16};
  }

  WEFT_INLINE static void prepare_run(const float* values, float factor, int run,
                                      Activations& out) {
    constexpr int kVectors = 32 / Isa::kLanes;
    Words whole[kVectors];
    WEFT_UNROLL
    for (int v = 0; v < kVectors; ++v) {
      const Floats rounded = V::load(values + v * Isa::kLanes) * factor + kRounder;
      whole[v] = V::as_words(rounded) - std::bit_cast<uint32_t>(kRounder);
    }
    if constexpr (kShortOperands) {
      uint32_t each[32];
      std::memcpy(each, whole, sizeof each);
      for (int quad = 0; quad < kQuadsPerRun; ++quad) {
        const uint32_t* four = each + 4 * quad;
        out.steps[run][quad] = (four[0] & 0xffff) | four[2] << 16;
        out.steps[run][kQuadsPerRun + quad] = (four[1] & 0xffff) | four[3] << 16;
      }
    } else {
      Isa::store_low_bytes(out.steps[run], whole);
    }

    WEFT_UNROLL
    for (int chain = 0; chain < kRunChains; ++chain) {
      constexpr int kChainVectors = kVectors / kRunChains;
      Words sums{};
      WEFT_UNROLL
      for (int v = 0; v < kChainVectors; ++v) sums += whole[chain * kChainVectors + v];
      // Short sums keep the first two places of each quad apart from the last two.
      sums = V::template sum_into<kShortSums ? 4 : 1>(sums);
      const uint32_t low = kShortSums ? sums[0] + sums[1] : sums[0];
      const uint32_t high = kShortSums ? sums[2] + sums[3] : 0;
      if constexpr (kOffset > 0) {
        constexpr uint32_t kMinus = -kOffset;
        out.starts[run * kRunChains + chain] =
            kShortSums ? (kMinus * low & 0xffff) | kMinus * high << 16 : kMinus * (low + high);
      } else if constexpr (kMinPairs > 0) {
        const auto [pair, shift] = min_pair_of((run * 32 + chain * kChain) / kFormat.group);
        const uint32_t mask = 0xffffu << shift;
        uint32_t& both = out.group_sums[pair];
        both = (both & ~mask) | ((both + ((low + high) << shift)) & mask);
      } else if constexpr (kFormat.has_min) {
        out.group_sums[0] += low + high;
      }
    }
  }
};

}  // namespace weft::cpu
