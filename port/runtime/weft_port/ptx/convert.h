// cvt, between every pair of types.
#pragma once

#include "floating.h"

namespace weft_port::ptx {

template <Rounding Mode, class Number>
__device__ Number round_to_whole(Number x) {
  if constexpr (Mode == Rounding::TowardZero) return math::trunc(x);
  if constexpr (Mode == Rounding::Down) return math::floor(x);
  if constexpr (Mode == Rounding::Up) return math::ceil(x);
  return math::rint(x);
}

template <Form F, Type To, Type From>
__device__ uint64_t integer_to_integer(Reg a) {
  const auto value = read<From>(a);
  if constexpr (F.has("sat")) {
    if (value < 0) return static_cast<int64_t>(value) < lowest(To) ? lowest(To) : bits(value);
    if (bits(value) > highest(To)) return highest(To);
  }
  return value;
}

template <Form F, Type To, Type From>
__device__ uint64_t float_to_integer(uint64_t a) {
  using Number = Native<From>;
  constexpr Number kBeyond = 2 * static_cast<Number>(highest(To) / 2 + 1);
  constexpr auto kLowest = static_cast<Number>(lowest(To));
  const Number x = round_to_whole<F.rounding()>(to_native<From>(a));
  if (x != x) return From == kF64 || bits_of(To) == 64 ? sign_bit(To) : 0;
  if (x >= kBeyond) return highest(To);
  return static_cast<Value<To>>(x < kLowest ? kLowest : x);
}

template <Form F, Type To, Type From>
__device__ uint64_t integer_to_float(Reg a) {
  constexpr Rounding kMode = F.rounding();
  const auto value = read<From>(a);
  if constexpr (bits_of(From) <= 16 || (bits_of(To) >= 32 && kMode == Rounding::NearestEven)) {
    return from_native<To, kMode>(static_cast<Native<To>>(value));
  } else {
    return encode(To, Real::of(value < 0, value < 0 ? -bits(value) : bits(value)), kMode);
  }
}

template <Form F, Type To, Type From>
__device__ uint64_t float_to_float(uint64_t a) {
  auto x = to_native<From>(a);
  if constexpr (F.has("rni") || F.has("rzi") || F.has("rmi") || F.has("rpi")) {
    return from_native<To>(round_to_whole<F.rounding()>(x));
  }
  if constexpr (F.has("satfinite")) {
    const float largest = to_native<To>(largest_finite(To));
    x = x > largest ? largest : x < -largest ? -largest : x;
  }
  return from_native<To, F.rounding()>(x);
}

template <Form F>
__device__ uint64_t convert_lane(Reg a, int lane) {
  constexpr Type kTo = lane_of(F.types[0]);
  constexpr Type kFrom = lane_of(F.types[1]);
  // .ftz applies to f32 alone.
  const uint64_t x = kFrom == kF32 ? read_float<F, kF32>(a) : bits(read<kFrom>(a, lane));
  if constexpr (!is_float(kTo) && !is_float(kFrom)) {
    return integer_to_integer<F, kTo, kFrom>(x);
  } else if constexpr (!is_float(kTo)) {
    return float_to_integer<F, kTo, kFrom>(x);
  } else if constexpr (!is_float(kFrom)) {
    return limit<F, kTo>(integer_to_float<F, kTo, kFrom>(x));
  } else {
    const uint64_t result = limit<F, kTo>(float_to_float<F, kTo, kFrom>(x));
    return kTo == kF32 ? read_float<F, kF32>(result) : kTo == kTf32 ? result << 13 : result;
  }
}

template <Form F>
__device__ Result<F> cvt(Reg a) {
  return each_lane<F.types[0]>([&](int lane) { return convert_lane<F>(a, lane); });
}

template <Form F>
__device__ Result<F> cvt(Reg high, Reg low) {
  return each_lane<F.types[0]>(
      [&](int lane) { return convert_lane<F>(lane == 0 ? low : high, 0); });
}

template <Form F>
__device__ uint32_t cvt_pack(Reg high, Reg low, Reg above = 0) {
  constexpr int kBits = bits_of(F.types[0]);
  const auto narrow = [](Reg x) { return saturate<F.types[0]>(read<kS32>(x)) & ones(kBits); };
  return (above.word << kBits | narrow(high)) << kBits | narrow(low);
}

}  // namespace weft_port::ptx
