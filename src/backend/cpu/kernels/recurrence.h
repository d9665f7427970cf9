#pragma once

#include "backend/cpu/kernels/vector.h"

namespace weft::cpu {

// The two halves of a gated delta-rule layer, for one head.
//
// A lane is a column of S. Columns do not affect each other, so S is kept as bands of a few
// vectors, each [key_size][columns of the band], and a band stays in the L1 cache while all the
// tokens pass. Prefill is bound by multiply-adds, and decode by reading and writing S.
template <class Isa>
struct Recurrence {
  using V = Vector<Isa>;
  using Floats = typename Isa::Floats;
  static constexpr int kLanes = Isa::kLanes;
  static constexpr int kBandVectors = 4;

  static void convolve(const Convolution& work) {
    for (int token = 0; token < work.tokens; ++token) {
      const std::span<float> out(work.out + token * work.size, work.size);
      Floats squares{};
      for (size_t i = 0; i < work.size; i += kLanes) {
        Floats sum{};
        for (int tap = 0; tap < work.taps; ++tap) {
          const float* in = work.input(token + 1 - work.taps + tap);
          sum = Isa::fma(V::load_up_to({work.weights + tap * work.size, work.size}, i, 0),
                         V::load_up_to({in, work.size}, i, 0), sum);
        }
        const Floats silu = V::times_sigmoid(sum, sum);
        squares = Isa::fma(silu, silu, squares);
        V::store_up_to(out, i, silu);
      }
      if (work.length == 0) continue;
      const float scale = work.length / std::sqrt(V::sum_lanes(squares) + 1e-6f);
      for (size_t i = 0; i < work.size; i += kLanes) {
        V::store_up_to(out, i, V::load_up_to(out, i, 0) * scale);
      }
    }
  }

  static void delta_rule(const DeltaRule& work) {
    if (work.tokens == 0) {  // Two saves at one row.
      std::memmove(work.to, work.from, sizeof(float) * work.key_size * work.value_size);
      return;
    }
    int column = 0;
    for (; column + kBandVectors * kLanes <= work.value_size; column += kBandVectors * kLanes) {
      run_band<kBandVectors>(work, column);
    }
    for (; column < work.value_size; column += kLanes) run_band<1>(work, column);
  }

 private:
  template <int Vectors>
  static void run_band(const DeltaRule work, int column) {
    constexpr ptrdiff_t kWidth = Vectors * kLanes;
    const float* from = work.from + ptrdiff_t{column} * work.key_size;
    float* to = work.to + ptrdiff_t{column} * work.key_size;
    for (ptrdiff_t token = 0; token < work.tokens; ++token, from = to) {
      const float* query = work.queries + token * work.key_size;
      const float* key = work.keys + token * work.key_size;
      float* values = work.values + token * work.value_size + column;
      const Floats decay = V::splat(work.decays[token]);

      Floats recalled[Vectors] = {};
      for (int i = 0; i < work.key_size; ++i) {
        WEFT_UNROLL
        for (int v = 0; v < Vectors; ++v) {
          const Floats s = V::load(from + i * kWidth + v * kLanes);
          recalled[v] = Isa::fma(s, V::splat(key[i]), recalled[v]);
        }
      }
      Floats change[Vectors];
      WEFT_UNROLL
      for (int v = 0; v < Vectors; ++v) {
        change[v] = (V::load(values + v * kLanes) - recalled[v] * decay) * work.strengths[token];
      }

      Floats results[Vectors] = {};
      for (int i = 0; i < work.key_size; ++i) {
        const Floats k = V::splat(key[i]);
        const Floats q = V::splat(query[i]);
        WEFT_UNROLL
        for (int v = 0; v < Vectors; ++v) {
          const Floats s = Isa::fma(k, change[v], V::load(from + i * kWidth + v * kLanes) * decay);
          V::store(to + i * kWidth + v * kLanes, s);
          results[v] = Isa::fma(s, q, results[v]);
        }
      }
      WEFT_UNROLL
      for (int v = 0; v < Vectors; ++v) V::store(values + v * kLanes, results[v]);
    }
  }
};

}  // namespace weft::cpu
