#pragma once

#include "backend/cpu/kernels/prelude.h"

namespace weft::cpu {

// What kernels build from a trait's operations.
template <class Isa>
struct Vector {
  using Floats = typename Isa::Floats;
  using Words = typename Isa::Words;
  using SignedWords = typename Isa::SignedWords;
  static constexpr int kLanes = Isa::kLanes;

  template <class V = Floats>
  WEFT_INLINE static V load(const void* from) {
    V value;
    std::memcpy(&value, from, sizeof value);
    return value;
  }

  template <class V>
  WEFT_INLINE static void store(void* to, V value) {
    std::memcpy(to, &value, sizeof value);
  }

  WEFT_INLINE static Floats splat(float value) { return value - Floats{}; }
  WEFT_INLINE static Words splat_word(uint32_t value) { return value + Words{}; }
  WEFT_INLINE static Floats as_floats(Words bits) { return __builtin_bit_cast(Floats, bits); }
  WEFT_INLINE static Words as_words(Floats value) { return __builtin_bit_cast(Words, value); }

  WEFT_INLINE static Floats signed_to_floats(Words value) {
    return __builtin_convertvector(__builtin_bit_cast(SignedWords, value), Floats);
  }

  WEFT_INLINE static Floats load_bf16(const void* from) {
    return as_floats(__builtin_convertvector(load<typename Isa::Halves>(from), Words) << 16);
  }

  // The same 16 bytes in each 16-byte part of a vector.
  WEFT_INLINE static Words repeat_16_bytes(const uint8_t* bytes) {
    uint8_t repeated[sizeof(Words)];
    WEFT_UNROLL
    for (int part = 0; part < kLanes / 4; ++part) std::memcpy(repeated + 16 * part, bytes, 16);
    return load<Words>(repeated);
  }

  // The last lanes of a row that is no whole number of vectors, with `fill` beyond its end.
  WEFT_INLINE static Floats load_up_to(std::span<const float> values, size_t first, float fill) {
    if (first + kLanes <= values.size()) return load(&values[first]);
    Floats result = splat(fill);
    for (size_t i = first; i < values.size(); ++i) result[i - first] = values[i];
    return result;
  }

  WEFT_INLINE static void store_up_to(std::span<float> values, size_t first, Floats result) {
    if (first + kLanes <= values.size()) return store(&values[first], result);
    for (size_t i = first; i < values.size(); ++i) values[i] = result[i - first];
  }

  // Both give `b` if either is NaN.
  template <class V>
  WEFT_INLINE static V max(V a, V b) {
    return a > b ? a : b;
  }
  WEFT_INLINE static Floats min(Floats a, Floats b) { return a < b ? a : b; }

  template <class V>
  WEFT_INLINE static auto largest_lane(V value) {
    return fold_largest<kLanes / 2>(value)[0];
  }

  WEFT_INLINE static float sum_lanes(Floats value) { return sum_into<1>(value)[0]; }

  // Lane i gets the sum of all lanes that equal i, modulo `Kept`.
  template <int Kept, int Distance = kLanes / 2, class V>
  WEFT_INLINE static V sum_into(V value) {
    if constexpr (Distance < Kept) {
      return value;
    } else {
      return sum_into<Kept, Distance / 2>(value + swapped<Distance>(value, kEachLane));
    }
  }

  // 2^x for x up to 127, within 3e-7. Below -100 it is exactly 0, which is what a masked score
  // needs, and which keeps slow subnormals out of the sums that follow.
  WEFT_INLINE static Floats exp2(Floats x) {
    constexpr float kTaylor[] = {1.5403530e-4f, 1.3333558e-3f, 9.6181291e-3f, 5.5504109e-2f,
                                 2.4022651e-1f, 6.9314718e-1f, 1.0f};
    const Floats rounded = x + kRounder;
    const Floats fraction = x - (rounded - kRounder);
    Floats power = splat(kTaylor[0]);
    WEFT_UNROLL
    for (int i = 1; i < 7; ++i) power = Isa::fma(power, fraction, splat(kTaylor[i]));
    const Floats result = power * as_floats((as_words(rounded) + 127) << 23);
    return x < -100.0f ? Floats{} : result;
  }

  // x * sigmoid(gate)
  WEFT_INLINE static Floats times_sigmoid(Floats x, Floats gate) {
    return x / (1.0f + exp2(max(splat(-80), gate) * -kLog2e));
  }

  // Near 0 the form with an exponential would cancel, so a series takes over.
  WEFT_INLINE static Floats tanh(Floats x) {
    constexpr float kTaylor[] = {62.0f / 2835, -17.0f / 315, 2.0f / 15, -1.0f / 3, 1.0f};
    const Words sign = as_words(x) & 0x80000000;
    const Floats size = as_floats(as_words(x) ^ sign);
    const Floats power = exp2(size * (-2 * kLog2e));
    Floats series = splat(kTaylor[0]);
    WEFT_UNROLL
    for (int i = 1; i < 5; ++i) series = Isa::fma(series, x * x, splat(kTaylor[i]));
    const Floats result = size < 0.25f ? size * series : (1.0f - power) / (1.0f + power);
    return as_floats(as_words(result) | sign);
  }

 private:
  static constexpr std::make_integer_sequence<int, kLanes> kEachLane{};

  template <int Distance, class V, int... Lane>
  WEFT_INLINE static V swapped(V value, std::integer_sequence<int, Lane...>) {
    return __builtin_shufflevector(value, value, (Lane ^ Distance)...);
  }

  template <int Distance, class V>
  WEFT_INLINE static V fold_largest(V value) {
    if constexpr (Distance == 0) {
      return value;
    } else {
      return fold_largest<Distance / 2>(max(swapped<Distance>(value, kEachLane), value));
    }
  }
};

}  // namespace weft::cpu
