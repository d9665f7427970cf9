#pragma once

#include "backend/cpu/kernels/product.h"

namespace weft::cpu {

// Products with F32, F16 and BF16 weights. A step takes one column, or two with PairDot, which
// rounds activations to bf16 for the instruction that multiplies pairs.
template <class Isa, DType Type, bool PairDot = false>
struct FloatTile {
  using V = Vector<Isa>;
  using Floats = typename Isa::Floats;
  using Words = typename Isa::Words;
  static constexpr int kTileTokens = Isa::kFloatTileTokens;
  static constexpr int kSteps = PairDot ? 16 : 32;
  static constexpr int kStepsUnrolled = 4;

  struct Activations {
    std::conditional_t<PairDot, uint32_t, float> steps[kSteps];
  };

  static void prepare_block(const float* __restrict values, Activations& __restrict out) {
    if constexpr (PairDot) {
      uint16_t rounded[32];
      for (int i = 0; i < 32; ++i) rounded[i] = float_to_bf16(values[i]);
      std::memcpy(&out, rounded, sizeof out);
    } else {
      std::memcpy(&out, values, sizeof out);
    }
  }

  // A step is named as part * kStepsUnrolled + step, and only `step` is a constant.
  struct Packed : PackedCursor<Isa, Type> {
    WEFT_INLINE Floats operand(int v, int part, int step) const {
      if constexpr (Type == DType::F16) {
        return Isa::load_f16(this->half(v, part * kStepsUnrolled + step));
      } else if constexpr (Type == DType::F32 || PairDot) {
        return V::as_floats(this->word(v, part * kStepsUnrolled + step));
      } else {
        const Words pair = this->word(v, part * (kStepsUnrolled / 2) + step / 2);
        return V::as_floats(step % 2 == 0 ? pair << 16 : pair & 0xffff0000);
      }
    }
  };

  struct UnpackedBlock {
    Floats operands[kSteps / kStepsUnrolled][kStepsUnrolled][kTilePanels];
  };

  struct Unpacked {
    const UnpackedBlock* block;

    WEFT_INLINE Floats operand(int v, int part, int step) const {
      return block->operands[part][step][v];
    }
    template <int, int>
    WEFT_INLINE void prefetch(int) const {}
    WEFT_INLINE void advance() { ++block; }
  };

  static void unpack(const Packed& packed, UnpackedBlock& out) {
    for (int part = 0; part < kSteps / kStepsUnrolled; ++part) {
      packed.template prefetch<kTilePanels, kSteps / kStepsUnrolled>(part);
      WEFT_UNROLL
      for (int step = 0; step < kStepsUnrolled; ++step) {
        WEFT_UNROLL
        for (int v = 0; v < kTilePanels; ++v) {
          out.operands[part][step][v] = packed.operand(v, part, step);
        }
      }
    }
  }

  template <int Vectors, int Tokens, int OutStride, class Weights>
  [[gnu::noinline]] static void tile(Weights weights, const Activations* activations, int blocks,
                                     float* out) {
    Floats sums[Tokens][Vectors];
    WEFT_UNROLL
    for (int i = 0; i < Tokens * Vectors; ++i) {
      sums[i / Vectors][i % Vectors] = V::load(out + place<Vectors, OutStride>(i));
    }
    for (int block = 0; block < blocks; ++block, weights.advance(), activations += kTileTokens) {
      for (int part = 0; part < kSteps / kStepsUnrolled; ++part) {
        weights.template prefetch<Vectors, kSteps / kStepsUnrolled>(part);
        WEFT_UNROLL
        for (int step = 0; step < kStepsUnrolled; ++step) {
          add_step(weights, activations, part, step, sums);
        }
      }
    }
    WEFT_UNROLL
    for (int i = 0; i < Tokens * Vectors; ++i) {
      V::store(out + place<Vectors, OutStride>(i), sums[i / Vectors][i % Vectors]);
    }
  }

 private:
  template <int Vectors, int OutStride>
  static constexpr int place(int i) {
    return i / Vectors * OutStride + i % Vectors * Isa::kLanes;
  }

  template <class Weights, int Tokens, int Vectors>
  WEFT_INLINE static void add_step(const Weights& weights, const Activations* activations, int part,
                                   int step, Floats (&sums)[Tokens][Vectors]) {
    Floats operands[Vectors];
    WEFT_UNROLL
    for (int v = 0; v < Vectors; ++v) operands[v] = weights.operand(v, part, step);
    WEFT_UNROLL
    for (int t = 0; t < Tokens; ++t) {
      const auto x = activations[t].steps[part * kStepsUnrolled + step];
      WEFT_UNROLL
      for (int v = 0; v < Vectors; ++v) {
        if constexpr (PairDot) {
          sums[t][v] = Isa::dot_bf16(sums[t][v], V::as_words(operands[v]), V::splat_word(x));
        } else {
          sums[t][v] = Isa::fma(operands[v], V::splat(x), sums[t][v]);
        }
        Isa::keep_in_register(sums[t][v]);
      }
    }
  }
};

}  // namespace weft::cpu
