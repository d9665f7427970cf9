#pragma once

#include "backend/cpu/kernels/quant_operands.h"

namespace weft::cpu {

// Products with quantised weights. A block is summed in integers, sub-scales included, and turned
// into a float once. The minimums are a small product of their own, with the sums of groups.
template <class Isa, DType Type>
struct QuantTile : QuantOperands<Isa, Type> {
  using Operands = QuantOperands<Isa, Type>;
  using Activations = typename Operands::Activations;
  using V = Vector<Isa>;
  using Floats = typename Isa::Floats;
  using Words = typename Isa::Words;
  using Operands::kChain;
  using Operands::kFormat;
  using Operands::kRunChains;
  using Operands::kRuns;
  static constexpr int kTileTokens = Isa::kQuantTileTokens;

  template <int Vectors, int Tokens, int OutStride, class Weights>
  [[gnu::noinline]] static void tile(Weights weights, const Activations* activations, int blocks,
                                     float* out) {
    for (int block = 0; block < blocks; ++block, weights.advance(), activations += kTileTokens) {
      Words totals[Tokens][Vectors] = {};
      for (int run = 0; run < kRuns; ++run) {
        weights.template prefetch<Vectors, kRuns>(run);
        WEFT_UNROLL
        for (int chain = 0; chain < kRunChains; ++chain) {
          add_chain(weights, activations, run, chain, totals);
        }
      }
      // The float sums stay in memory: the integer ones need the registers.
      asm volatile("" ::: "memory");
      WEFT_UNROLL
      for (int v = 0; v < Vectors; ++v) {
        const Floats weight_scale = weights.scale(v);
        WEFT_UNROLL
        for (int t = 0; t < Tokens; ++t) {
          float* sum = out + t * OutStride + v * Isa::kLanes;
          Floats term = V::signed_to_floats(totals[t][v]) * weight_scale;
          if constexpr (kFormat.has_min) {
            term = Isa::fma(min_total(weights, activations[t], v), weights.min_scale(v), term);
          }
          V::store(sum, Isa::fma(term, V::splat(activations[t].scale), V::load(sum)));
        }
      }
    }
  }

 private:
  template <class Weights, int Tokens, int Vectors>
  WEFT_INLINE static void add_chain(const Weights& weights, const Activations* activations, int run,
                                    int chain, Words (&totals)[Tokens][Vectors]) {
    constexpr int kSteps = Operands::kRunSteps / kRunChains;
    Words sums[Tokens][Vectors] = {};
    if constexpr (Operands::kOffset > 0) {
      WEFT_UNROLL
      for (int i = 0; i < Tokens * Vectors; ++i) {
        sums[i / Vectors][i % Vectors] =
            V::splat_word(activations[i / Vectors].starts[run * kRunChains + chain]);
      }
    }
    WEFT_UNROLL
    for (int i = 0; i < kSteps; ++i) add_step(weights, activations, run, chain * kSteps + i, sums);

    WEFT_UNROLL
    for (int v = 0; v < Vectors; ++v) {
      Words factor = V::splat_word(Operands::kShortSums ? 0x00010001 : 1);
      if constexpr (kFormat.has_sub_scales()) {
        factor = weights.sub_scale(v, run * (32 / kFormat.group) + chain * kChain / kFormat.group);
      }
      WEFT_UNROLL
      for (int t = 0; t < Tokens; ++t) {
        totals[t][v] +=
            Operands::kShortSums ? Isa::dot_shorts(sums[t][v], factor) : sums[t][v] * factor;
      }
    }
  }

  template <class Weights, int Tokens, int Vectors>
  WEFT_INLINE static void add_step(const Weights& weights, const Activations* activations, int run,
                                   int step, Words (&sums)[Tokens][Vectors]) {
    Words operands[Vectors];
    WEFT_UNROLL
    for (int v = 0; v < Vectors; ++v) operands[v] = weights.operand(v, run, step);
    WEFT_UNROLL
    for (int t = 0; t < Tokens; ++t) {
      const Words x = V::splat_word(activations[t].steps[run][Operands::activation_index(step)]);
      WEFT_UNROLL
      for (int v = 0; v < Vectors; ++v) {
        sums[t][v] = Operands::kShortOperands ? sums[t][v] + Isa::dot_shorts(operands[v], x)
                                              : Isa::dot_bytes(sums[t][v], operands[v], x);
        Isa::keep_in_register(sums[t][v]);
      }
    }
  }

  template <class Weights>
  WEFT_INLINE static Floats min_total(const Weights& weights, const Activations& activations,
                                      int v) {
    if constexpr (!kFormat.has_sub_scales()) {
      return V::signed_to_floats(V::splat_word(activations.group_sums[0]));
    }
    Words total{};
    WEFT_UNROLL
    for (int pair = 0; pair < Operands::kMinPairs; ++pair) {
      total +=
          Isa::dot_shorts(weights.min_pair(v, pair), V::splat_word(activations.group_sums[pair]));
    }
    return V::signed_to_floats(total);
  }
};

}  // namespace weft::cpu
