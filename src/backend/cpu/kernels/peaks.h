#pragma once

#include "backend/cpu/kernels/vector.h"

namespace weft::cpu {

// Loops that do nothing but read, or multiply and add, as fast as one core can.
template <class Isa>
struct Peaks {
  using V = Vector<Isa>;
  using Words = typename Isa::Words;

  static double read(std::span<const std::byte> bytes, int streams) {
    // An odd number of lines apart, so that the streams fall in different sets of the cache.
    const size_t length = ((bytes.size() / streams / 64 - 1) | 1) * 64;
    Words sum{};
    for (size_t at = 0; at < length; at += 64) {
      for (int stream = 0; stream < streams; ++stream) {
        WEFT_UNROLL
        for (size_t part = 0; part < 64; part += sizeof sum) {
          sum += V::template load<Words>(bytes.data() + stream * length + at + part);
        }
      }
    }
    asm volatile("" : : "m"(sum));
    return 1.0 * length * streams;
  }

  // Without a wide dot product, widening the sums is not counted.
  static double int8(int rounds) { return repeat<Words, 4>(rounds); }
  static double bf16(int rounds) { return repeat<Floats, Isa::kBf16Dot ? 2 : 1>(rounds); }
  static double f32(int rounds) { return repeat<Floats, 1>(rounds); }

 private:
  using Floats = typename Isa::Floats;

  template <class Sum, int LaneProducts>
  static double repeat(int rounds) {
    constexpr int kRows = 6;
    Sum sums[kRows][2] = {};
    Words operands[kRows + 2] = {};
    for (int round = 0; round < rounds; ++round) {
      asm volatile("" : "+m"(operands));
      WEFT_UNROLL
      for (int i = 0; i < 2 * kRows; ++i) {
        Sum& sum = sums[i / 2][i % 2];
        const Words a = operands[kRows + i % 2], b = operands[i / 2];
        if constexpr (LaneProducts == 4) {
          sum = Isa::dot_bytes(sum, a, b);
        } else if constexpr (LaneProducts == 2) {
          sum = Isa::dot_bf16(sum, a, b);
        } else {
          sum = Isa::fma(V::as_floats(a), V::as_floats(b), sum);
        }
        Isa::keep_in_register(sum);
      }
    }
    Sum total{};
    WEFT_UNROLL
    for (int i = 0; i < 2 * kRows; ++i) total += sums[i / 2][i % 2];
    asm volatile("" : : "m"(total));
    return 2.0 * rounds * 2 * kRows * LaneProducts * Isa::kLanes;
  }
};

}  // namespace weft::cpu
