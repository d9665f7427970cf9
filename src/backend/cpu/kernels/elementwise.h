#pragma once

#include "backend/cpu/kernels/vector.h"

namespace weft::cpu {

// Passes over one row, of any length.
template <class Isa>
struct Elementwise {
  using V = Vector<Isa>;
  using Floats = typename Isa::Floats;
  static constexpr int kLanes = Isa::kLanes;

  static void rms_norm(std::span<const float> in, const float* weight, float epsilon, float* out) {
    Floats squares{};
    for (size_t i = 0; i < in.size(); i += kLanes) {
      const Floats x = V::load_up_to(in, i, 0);
      squares = Isa::fma(x, x, squares);
    }
    const float scale = 1 / std::sqrt(V::sum_lanes(squares) / in.size() + epsilon);
    for (size_t i = 0; i < in.size(); i += kLanes) {
      const Floats normal = V::load_up_to(in, i, 0) * scale;
      V::store_up_to({out, in.size()}, i, normal * V::load_up_to({weight, in.size()}, i, 0));
    }
  }

  static void add(std::span<float> sum, const float* addend) {
    for (size_t i = 0; i < sum.size(); i += kLanes) {
      V::store_up_to(sum, i, V::load_up_to(sum, i, 0) + V::load_up_to({addend, sum.size()}, i, 0));
    }
  }

  static void blend(std::span<float> out, const float* base, const float* in, float weight,
                    float scale) {
    for (size_t i = 0; i < out.size(); i += kLanes) {
      const Floats start = base ? V::load_up_to({base, out.size()}, i, 0) : Floats{};
      const Floats x = V::load_up_to({in, out.size()}, i, 0);
      V::store_up_to(out, i, Isa::fma(x, V::splat(weight), start) * scale);
    }
  }

  static void gate(std::span<float> gate, const float* up, const Gating& gating) {
    switch (gating.kind) {
      case Gating::Kind::Silu: return gate_by<Gating::Kind::Silu>(gate, up, gating);
      case Gating::Kind::GeluTanh: return gate_by<Gating::Kind::GeluTanh>(gate, up, gating);
      case Gating::Kind::ClampedSilu: return gate_by<Gating::Kind::ClampedSilu>(gate, up, gating);
    }
  }

  static void times_sigmoid(std::span<float> values, const float* gate) {
    for (size_t i = 0; i < values.size(); i += kLanes) {
      const Floats g = V::load_up_to({gate, values.size()}, i, 0);
      V::store_up_to(values, i, V::times_sigmoid(V::load_up_to(values, i, 0), g));
    }
  }

  static void soft_cap(std::span<float> values, float cap) {
    const float inverse = 1 / cap;
    for (size_t i = 0; i < values.size(); i += kLanes) {
      V::store_up_to(values, i, V::tanh(V::load_up_to(values, i, 0) * inverse) * cap);
    }
  }

  static float maximum(std::span<const float> values) {
    Floats largest = V::splat(-kInfinity);
    typename Isa::SignedWords unordered{};
    for (size_t i = 0; i < values.size(); i += kLanes) {
      const Floats x = V::load_up_to(values, i, -kInfinity);
      largest = V::max(x, largest);
      unordered |= x != x;  // NOLINT(misc-redundant-expression): true for NaN
    }
    return V::largest_lane(-unordered) != 0 ? NAN : V::largest_lane(largest);
  }

  static double exponentials(std::span<const float> in, float shift, float scale, float* out) {
    constexpr size_t kRun = 256;  // Summed in floats; a whole vocabulary would lose its tail.
    double total = 0;
    for (size_t first = 0; first < in.size(); first += kRun) {
      Floats sum{};
      for (size_t i = first; i < std::min(first + kRun, in.size()); i += kLanes) {
        const Floats power = V::exp2((V::load_up_to(in, i, -kInfinity) - shift) * (scale * kLog2e));
        V::store_up_to({out, in.size()}, i, power);
        sum += power;
      }
      total += V::sum_lanes(sum);
    }
    return total;
  }

 private:
  template <Gating::Kind Kind>
  static void gate_by(std::span<float> gate, const float* up, const Gating gating) {
    for (size_t i = 0; i < gate.size(); i += kLanes) {
      Floats g = V::load_up_to(gate, i, 0);
      Floats u = V::load_up_to({up, gate.size()}, i, 0);
      Floats argument = g;
      if constexpr (Kind == Gating::Kind::GeluTanh) {
        // (1 + tanh(y)) / 2 is sigmoid(2y), and the factor is 2 * sqrt(2 / pi).
        argument = g * 1.59576912f * Isa::fma(g * g, V::splat(0.044715f), V::splat(1));
      } else if constexpr (Kind == Gating::Kind::ClampedSilu) {
        const Floats limit = V::splat(gating.limit);
        g = V::min(limit, g);
        u = V::max(-limit, V::min(limit, u)) + 1.0f;
        argument = g * gating.alpha;
      }
      V::store_up_to(gate, i, V::times_sigmoid(g, argument) * u);
    }
  }
};

}  // namespace weft::cpu
