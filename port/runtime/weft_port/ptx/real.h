// Floating point in integers, for the formats and rounding modes that the targets lack.
#pragma once

#include "registers.h"
#include "wide.h"

namespace weft_port::ptx {

constexpr int fraction_bits(Type t) { return bits_of(t) - 1 - exponent_bits_of(t); }
constexpr int least_exponent(Type t) { return 2 - (1 << (exponent_bits_of(t) - 1)); }
constexpr uint64_t sign_bit(Type t) { return uint64_t{1} << (bits_of(t) - 1); }
constexpr uint64_t smallest_normal(Type t) { return uint64_t{1} << fraction_bits(t); }
constexpr uint64_t one_bits(Type t) { return ones(exponent_bits_of(t) - 1) << fraction_bits(t); }
constexpr uint64_t canonical_nan(Type t) { return sign_bit(t) - 1; }

// e4m3 has no infinity, and only one NaN of each sign.
constexpr bool has_infinity(Type t) { return exponent_bits_of(t) != 4; }
constexpr uint64_t largest_finite(Type t) {
  return (has_infinity(t) ? ones(exponent_bits_of(t)) << fraction_bits(t) : canonical_nan(t)) - 1;
}

constexpr uint64_t magnitude(Type t, uint64_t x) { return x & canonical_nan(t); }
constexpr bool is_nan(Type t, uint64_t x) {
  return magnitude(t, x) > largest_finite(t) + has_infinity(t);
}
constexpr uint64_t flush(Type t, uint64_t x) {
  return magnitude(t, x) < smallest_normal(t) ? x & sign_bit(t) : x;
}

// significand * 2^exponent, with the significand's top bit set. An inexact result has a bit set far
// below the last place of any format, which is all that rounding needs to know.
struct Real {
  enum Kind { Zero, Finite, Infinite, NotANumber };

  static constexpr Real of(bool negative, uint64_t size, int exponent = 0) {
    if (size == 0) return {Zero, negative};
    const int shift = __builtin_clzll(size);
    return {Finite, negative, size << shift, exponent - shift};
  }

  Kind kind;
  bool negative = false;
  uint64_t significand = 0;
  int exponent = 0;
};

constexpr Real decode(Type t, uint64_t x) {
  const bool negative = (x & sign_bit(t)) != 0;
  const uint64_t size = magnitude(t, x);
  if (size > largest_finite(t)) return {is_nan(t, x) ? Real::NotANumber : Real::Infinite, negative};
  const int biased = static_cast<int>(size >> fraction_bits(t));
  const int binade = biased == 0 ? 0 : biased - 1;
  return Real::of(negative, size - binade * smallest_normal(t),
                  least_exponent(t) + binade - fraction_bits(t));
}

constexpr uint64_t encode(Type t, Real x, Rounding mode) {
  if (x.kind == Real::NotANumber) return canonical_nan(t);
  const uint64_t sign = x.negative ? sign_bit(t) : 0;
  if (x.kind != Real::Finite) return sign | (x.kind == Real::Zero ? 0 : largest_finite(t) + 1);

  const int leading = x.exponent + 63;
  const int exponent = leading > least_exponent(t) ? leading : least_exponent(t);
  const int dropped = exponent - fraction_bits(t) - x.exponent;
  const Wide parts = Wide{x.significand, 0}.shift_sticky(dropped);
  constexpr uint64_t kHalf = uint64_t{1} << 63;
  const bool outward = mode == (x.negative ? Rounding::Down : Rounding::Up);
  const bool nearest = mode == Rounding::NearestEven || mode == Rounding::NearestAway;
  const bool tie_grows = mode == Rounding::NearestAway || parts.high % 2 == 1;
  const bool grows = nearest ? parts.low > kHalf - tie_grows : outward && parts.low != 0;
  const uint64_t size = (exponent - least_exponent(t)) * smallest_normal(t) + parts.high + grows;
  return sign | (size <= largest_finite(t) ? size : largest_finite(t) + (nearest || outward));
}

// a * b + c. The mode decides only the sign of an exact zero.
constexpr Real fused(Real a, Real b, Real c, Rounding mode) {
  const bool negative = a.negative != b.negative;
  const bool is_zero = a.kind == Real::Zero || b.kind == Real::Zero;
  const Real cancelled{Real::Zero, mode == Rounding::Down};
  if (a.kind == Real::NotANumber || b.kind == Real::NotANumber || c.kind == Real::NotANumber) {
    return {Real::NotANumber};
  }
  if (a.kind == Real::Infinite || b.kind == Real::Infinite) {
    const bool is_invalid = is_zero || (c.kind == Real::Infinite && c.negative != negative);
    return {is_invalid ? Real::NotANumber : Real::Infinite, negative};
  }
  if (c.kind == Real::Infinite) return c;
  if (is_zero) return c.kind == Real::Zero && c.negative != negative ? cancelled : c;

  // Both terms leave two bits free, for a carry and a sign.
  const int product_unit = a.exponent + b.exponent + 2;
  const int addend_unit = c.kind == Real::Zero ? product_unit : c.exponent - 62;
  const int unit = product_unit > addend_unit ? product_unit : addend_unit;
  const Wide product =
      Wide::product(a.significand >> 1, b.significand >> 1).shift_sticky(unit - product_unit);
  const Wide addend = Wide{c.significand >> 2, 0}.shift_sticky(unit - addend_unit);
  const Wide total = product + (c.negative == negative ? addend : -addend);
  const Wide size = total.is_negative() ? -total : total;
  if ((size.high | size.low) == 0) return cancelled;
  const int excess = size.high == 0 ? 0 : 64 - __builtin_clzll(size.high);
  return Real::of(negative != total.is_negative(), size.shift_sticky(excess).low, unit + excess);
}

constexpr Real quotient(Real a, Real b) {
  const bool negative = a.negative != b.negative;
  if (a.kind == Real::NotANumber || b.kind == Real::NotANumber) return {Real::NotANumber};
  if (a.kind == b.kind && a.kind != Real::Finite) return {Real::NotANumber};
  if (a.kind == Real::Infinite || b.kind == Real::Zero) return {Real::Infinite, negative};
  if (a.kind == Real::Zero || b.kind == Real::Infinite) return {Real::Zero, negative};
  const uint64_t divisor = b.significand >> 1;
  uint64_t rest = a.significand >> 1;
  uint64_t digits = 0;
#pragma nounroll
  for (int i = 0; i < 62; ++i) {
    const bool fits = rest >= divisor;
    digits = 2 * digits + fits;
    rest = 2 * (fits ? rest - divisor : rest);
  }
  return Real::of(negative, digits | (rest != 0), a.exponent - b.exponent - 61);
}

constexpr Real square_root(Real a) {
  if (a.kind != Real::Zero && a.negative) return {Real::NotANumber};
  if (a.kind != Real::Finite) return a;
  const int odd = a.exponent & 1;
  uint64_t pairs = a.significand >> odd;
  uint64_t root = 0;
  uint64_t rest = 0;
#pragma nounroll
  for (int i = 0; i < 58; ++i) {
    rest = rest << 2 | pairs >> 62;
    pairs <<= 2;
    const bool fits = rest > 4 * root;
    rest -= fits ? 4 * root + 1 : 0;
    root = 2 * root + fits;
  }
  return Real::of(false, root | (rest != 0), (a.exponent + odd) / 2 - 26);
}

// The target's own type that holds every value of T.
template <Type T>
using Native = std::conditional_t<T == kF64, double, float>;

template <Type T>
__device__ Native<T> to_native(uint64_t x) {
  if constexpr (T == kF64) {
    return __builtin_bit_cast(double, x);
  } else if constexpr (exponent_bits_of(T) == 8) {
    return __builtin_bit_cast(float, static_cast<uint32_t>(x) << (32 - bits_of(T)));
  } else if constexpr (exponent_bits_of(T) == 5) {
    return __builtin_bit_cast(_Float16, static_cast<uint16_t>(x << (16 - bits_of(T))));
  } else {
    // e4m3 is an f16 with one exponent bit fewer.
    return is_nan(T, x) ? __builtin_nanf("")
                        : 256 * to_native<kF16>((x & 128) << 8 | (x & 127) << 7);
  }
}

template <Type T, Rounding Mode = Rounding::NearestEven, class Number>
__device__ uint64_t from_native(Number x) {
  constexpr Type kFrom = sizeof(Number) == 8 ? kF64 : kF32;
  constexpr bool kIsNearest = Mode == Rounding::NearestEven;
  if constexpr (T == kFrom || T == kF64 || (T == kF32 && kIsNearest)) {
    return bits(static_cast<Native<T>>(x));
  } else if constexpr (T == kF16 && kFrom == kF32 && kIsNearest) {
    return x != x ? canonical_nan(T) : __builtin_bit_cast(uint16_t, static_cast<_Float16>(x));
  } else if constexpr (T == kBf16 && kFrom == kF32 && kIsNearest) {
    const auto word = __builtin_bit_cast(uint32_t, x);
    return x != x ? canonical_nan(T) : (word + 0x7fff + (word >> 16 & 1)) >> 16;
  } else {
    return encode(T, decode(kFrom, bits(x)), Mode);
  }
}

// Applies .sat and .relu to a rounded result.
template <Form F, Type T>
__device__ uint64_t limit(uint64_t x) {
  constexpr bool kSaturates = F.has("sat");
  constexpr bool kClearsNegative = kSaturates || F.has("relu");
  if constexpr (kClearsNegative) {
    if (is_nan(T, x)) return kSaturates ? 0 : canonical_nan(T);
    if ((x & sign_bit(T)) != 0) return 0;
    if (kSaturates && x > one_bits(T)) return one_bits(T);
  }
  return x;
}

}  // namespace weft_port::ptx
