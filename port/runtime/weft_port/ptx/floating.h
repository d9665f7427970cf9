// Floating-point arithmetic. Rounding to nearest uses the target's own, and the rest real.h.
#pragma once

#include "real.h"

namespace weft_port::ptx {

#ifdef SYCL_LANGUAGE_VERSION
namespace math = ::sycl;
#else
namespace math = ::std;
#endif

// A lane of a float operand, after .ftz.
template <Form F, Type T = lane_of(F.types[0])>
__device__ uint64_t read_float(Reg source, int lane = 0) {
  constexpr bool kFlushes = F.has("ftz");
  return kFlushes ? flush(T, read<T>(source, lane)) : read<T>(source, lane);
}

enum class Arithmetic { Add, Subtract, Multiply, Fused, Divide, Root };

// a * b + c of 16-bit values, with the last bit set if it is inexact, so that a second rounding
// gives what a single one would.
__device__ inline float fused_to_odd(float a, float b, float c) {
#pragma clang fp contract(off)
  const float total = math::fma(a, b, c);
  const float product = a * b;
  const float part = total - product;
  const float error = (product - (total - part)) + (c - part);
  const auto word = __builtin_bit_cast(uint32_t, total);
  if (!(error < 0 || error > 0) || total == 0) return total;
  return __builtin_bit_cast(float, (word - ((error < 0) != (total < 0))) | 1);
}

template <Arithmetic Op, Type T>
__device__ Native<T> compute_nearest(Native<T> a, Native<T> b, Native<T> c) {
#pragma clang fp contract(off)
  if constexpr (Op == Arithmetic::Add) return a + b;
  if constexpr (Op == Arithmetic::Subtract) return a - b;
  if constexpr (Op == Arithmetic::Multiply) return a * b;
  if constexpr (Op == Arithmetic::Divide) return a / b;
  if constexpr (Op == Arithmetic::Root) return math::sqrt(a);
  if constexpr (bits_of(T) == 16) return fused_to_odd(a, b, c);
  return math::fma(a, b, c);
}

template <Arithmetic Op>
__device__ Real compute_exactly(Real a, Real b, Real c, Rounding mode) {
  if constexpr (Op == Arithmetic::Divide) return quotient(a, b);
  if constexpr (Op == Arithmetic::Root) return square_root(a);
  if constexpr (Op == Arithmetic::Fused) return fused(a, b, c, mode);
  if constexpr (Op == Arithmetic::Multiply) {
    return fused(a, b, {Real::Zero, a.negative != b.negative}, mode);
  }
  return fused(b, Real::of(Op == Arithmetic::Subtract, 1), a, mode);
}

template <Form F, Arithmetic Op>
__device__ Result<F> arithmetic(Reg a, Reg b = 0, Reg c = 0) {
  return each_lane<F.types[0]>([&](int lane) {
    constexpr Type kT = lane_of(F.types[0]);
    constexpr Rounding kMode = F.rounding();
    // SYCL lets a device be a few places off in an f32 quotient or root.
    constexpr bool kMayBeLoose = kT == kF32 && (Op == Arithmetic::Divide || Op == Arithmetic::Root);
    const uint64_t x = read_float<F>(a, lane);
    const uint64_t y = read_float<F>(b, lane);
    const uint64_t z = read_float<F>(c, lane);
    uint64_t result = 0;
    if constexpr (kMode == Rounding::NearestEven && !(kMayBeLoose && F.has("rn"))) {
      result = from_native<kT>(
          compute_nearest<Op, kT>(to_native<kT>(x), to_native<kT>(y), to_native<kT>(z)));
    } else {
      result = encode(kT, compute_exactly<Op>(decode(kT, x), decode(kT, y), decode(kT, z), kMode),
                      kMode);
    }
    return limit<F, kT>(read_float<F>(result));
  });
}

template <Form F>
concept Floating = is_float(F.types[0]);

template <Form F>
  requires Floating<F>
__device__ Result<F> add(Reg a, Reg b) {
  return arithmetic<F, Arithmetic::Add>(a, b);
}

template <Form F>
  requires Floating<F>
__device__ Result<F> sub(Reg a, Reg b) {
  return arithmetic<F, Arithmetic::Subtract>(a, b);
}

template <Form F>
  requires Floating<F>
__device__ Result<F> mul(Reg a, Reg b) {
  return arithmetic<F, Arithmetic::Multiply>(a, b);
}

template <Form F>
__device__ Result<F> fma(Reg a, Reg b, Reg c) {
  return arithmetic<F, Arithmetic::Fused>(a, b, c);
}

template <Form F>
  requires Floating<F>
__device__ Result<F> div(Reg a, Reg b) {
  if constexpr (F.has("approx")) {
    // It multiplies by a reciprocal, which is zero for a divisor above 2^126.
    const uint64_t size = magnitude(kF32, b.word);
    if (size > bits(0x1p126f) && size <= largest_finite(kF32)) {
      return arithmetic<F, Arithmetic::Multiply>(a, b.word & sign_bit(kF32));
    }
  }
  return arithmetic<F, Arithmetic::Divide>(a, b);
}

template <Form F>
__device__ Result<F> sqrt(Reg a) {
  return arithmetic<F, Arithmetic::Root>(a);
}

template <Form F, class Function>
__device__ Result<F> approximate(Reg a, const Function& function) {
  return each_lane<F.types[0]>([&](int lane) {
    constexpr Type kT = lane_of(F.types[0]);
    // With .ftz, the f64 forms read and write only the upper word.
    constexpr uint64_t kKept = kT == kF64 && F.has("ftz") ? ~ones(32) : ones(64);
    const auto x = to_native<kT>(read_float<F>(a.word & kKept, lane));
    return read_float<F>(from_native<kT>(function(x))) & kKept;
  });
}

template <Form F>
__device__ Result<F> rcp(Reg a) {
  if constexpr (F.has("approx")) {
    return approximate<F>(a, [](auto x) { return 1 / x; });
  } else {
    return arithmetic<F, Arithmetic::Divide>(Native<F.types[0]>{1}, a);
  }
}

#define WEFT_PTX_APPROXIMATE(name, expression)                   \
  template <Form F>                                              \
  __device__ Result<F> name(Reg a) {                             \
    return approximate<F>(a, [](auto x) { return expression; }); \
  }
WEFT_PTX_APPROXIMATE(rsqrt, 1 / math::sqrt(x))
WEFT_PTX_APPROXIMATE(sin, math::sin(x))
WEFT_PTX_APPROXIMATE(cos, math::cos(x))
WEFT_PTX_APPROXIMATE(lg2, math::log2(x))
WEFT_PTX_APPROXIMATE(ex2, math::exp2(x))
WEFT_PTX_APPROXIMATE(tanh, math::tanh(x))
#undef WEFT_PTX_APPROXIMATE

template <Form F>
  requires Floating<F>
__device__ Result<F> abs(Reg a) {
  constexpr Type kT = F.types[0];
  return each_lane<kT>([&](int lane) { return magnitude(kT, read_float<F>(a, lane)); });
}

template <Form F>
  requires Floating<F>
__device__ Result<F> neg(Reg a) {
  constexpr Type kT = F.types[0];
  return each_lane<kT>([&](int lane) { return read_float<F>(a, lane) ^ sign_bit(kT); });
}

template <Form F>
__device__ Result<F> copysign(Reg a, Reg b) {
  constexpr Type kT = F.types[0];
  return (a.word & sign_bit(kT)) | magnitude(kT, b.word);
}

// A NaN loses to a number, and -0 is less than +0.
template <Type T>
__device__ uint64_t extremum(uint64_t a, uint64_t b, bool greatest) {
  if (is_nan(T, a)) return is_nan(T, b) ? canonical_nan(T) : b;
  if (is_nan(T, b)) return a;
  const bool a_is_less = ((a | b) & sign_bit(T)) != 0 ? a > b : a < b;
  return a_is_less == greatest ? b : a;
}

template <Form F>
__device__ Result<F> float_extremum(Reg a, Reg b, bool greatest) {
  return each_lane<F.types[0]>([&](int lane) {
    constexpr Type kT = lane_of(F.types[0]);
    const uint64_t x = read_float<F>(a, lane);
    const uint64_t y = read_float<F>(b, lane);
    if constexpr (F.has("NaN")) {
      if (is_nan(kT, x) || is_nan(kT, y)) return canonical_nan(kT);
    }
    if constexpr (F.has("xorsign")) {
      const uint64_t size = extremum<kT>(magnitude(kT, x), magnitude(kT, y), greatest);
      return is_nan(kT, size) ? size : size | ((x ^ y) & sign_bit(kT));
    }
    return extremum<kT>(x, y, greatest);
  });
}

template <Form F>
  requires Floating<F>
__device__ Result<F> min(Reg a, Reg b) {
  return float_extremum<F>(a, b, false);
}

template <Form F>
  requires Floating<F>
__device__ Result<F> max(Reg a, Reg b) {
  return float_extremum<F>(a, b, true);
}

}  // namespace weft_port::ptx
