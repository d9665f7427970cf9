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

  static void gate(std::span<float> gate, const float* up) {
    for (size_t i = 0; i < gate.size(); i += kLanes) {
      const Floats x = V::load_up_to(gate, i, 0);
      const Floats silu = x / (1.0f + V::exp2(V::max(x, V::splat(-80)) * -kLog2e));
      V::store_up_to(gate, i, silu * V::load_up_to({up, gate.size()}, i, 0));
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
};

}  // namespace weft::cpu
