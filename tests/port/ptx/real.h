// Exact floating-point arithmetic in integers, so that no expected value depends on the host's
// rounding mode or on its compiler's flags.
#pragma once

#include "form.h"

enum class Rounding { kNearestEven, kNearestAway, kTowardZero, kDown, kUp };

// significand * 2^exponent. An inexact result has its lowest bit set, far below the last place of
// any type, which is all that a later rounding needs to know.
struct Real {
  enum Kind { kFinite, kInfinite, kNaN };
  Kind kind = kFinite;
  bool negative = false;
  u128 significand = 0;
  int exponent = 0;

  static Real nan() { return {kNaN}; }
  static Real infinity(bool negative) { return {kInfinite, negative}; }
  static Real zero(bool negative) { return {kFinite, negative}; }
  static Real of(s128 n, int exponent = 0) {
    return {kFinite, n < 0, static_cast<u128>(n < 0 ? -n : n), exponent};
  }

  bool is_nan() const { return kind == kNaN; }
  bool is_infinite() const { return kind == kInfinite; }
  bool is_zero() const { return kind == kFinite && significand == 0; }
  Real with_sign(bool sign) const { return {kind, sign, significand, exponent}; }
  Real operator-() const { return with_sign(!negative); }

  int top_bit() const {
    const u64 high = static_cast<u64>(significand >> 64);
    return high != 0 ? 127 - __builtin_clzll(high) : 63 - __builtin_clzll(u64(significand));
  }
  Real with_top_bit(int bit) const {
    const int shift = bit - top_bit();
    return {kind, negative, significand << shift, exponent - shift};
  }
};

inline int fraction_bits(Type t) { return t.bits - 1 - t.exponent_bits; }
inline int least_exponent(Type t) { return 2 - (1 << (t.exponent_bits - 1)); }
inline u64 sign_bit(Type t) { return 1ull << (t.bits - 1); }
inline u64 smallest_normal(Type t) { return 1ull << fraction_bits(t); }
inline u64 infinity_bits(Type t) { return ones(t.exponent_bits) << fraction_bits(t); }
inline u64 canonical_nan(Type t) { return ones(t.bits - 1); }
inline u64 magnitude(Type t, u64 bits) { return bits & ones(t.bits - 1); }

// e4m3 has no infinity, and only one NaN of each sign.
inline bool has_infinity(Type t) { return t.exponent_bits != 4; }
inline u64 largest_finite(Type t) {
  return (has_infinity(t) ? infinity_bits(t) : canonical_nan(t)) - 1;
}

inline bool is_subnormal(Type t, u64 bits) {
  return magnitude(t, bits) != 0 && magnitude(t, bits) < smallest_normal(t);
}
inline u64 flush(Type t, u64 bits) { return is_subnormal(t, bits) ? bits & sign_bit(t) : bits; }

inline Real decode(Type t, u64 bits, bool flush_subnormal = false) {
  if (flush_subnormal) bits = flush(t, bits);
  const bool negative = (bits & sign_bit(t)) != 0;
  const u64 size = magnitude(t, bits);
  if (size > largest_finite(t)) {
    const bool infinite = has_infinity(t) && size == infinity_bits(t);
    return {infinite ? Real::kInfinite : Real::kNaN, negative};
  }
  const int biased = static_cast<int>(size >> fraction_bits(t));
  const int binade = biased == 0 ? 0 : biased - 1;
  return {Real::kFinite, negative, size - binade * smallest_normal(t),
          least_exponent(t) + binade - fraction_bits(t)};
}

// |x| as a whole number of units of 2^unit.
inline u128 round_to_units(Real x, int unit, Rounding mode) {
  if (x.exponent >= unit) return x.significand << (x.exponent - unit);
  const int dropped = unit - x.exponent;
  const u128 whole = dropped < 128 ? x.significand >> dropped : 0;
  const u128 rest = dropped < 128 ? x.significand - (whole << dropped) : x.significand;
  const u128 half = u128{1} << (dropped < 128 ? dropped - 1 : 127);
  switch (mode) {
    case Rounding::kNearestEven: return whole + (rest > half || (rest == half && whole % 2 == 1));
    case Rounding::kNearestAway: return whole + (rest >= half);
    case Rounding::kDown: return whole + (rest != 0 && x.negative);
    case Rounding::kUp: return whole + (rest != 0 && !x.negative);
    default: return whole;
  }
}

inline u64 encode(Type t, Real x, Rounding mode = Rounding::kNearestEven, bool finite = false) {
  if (x.is_nan()) return canonical_nan(t);
  const u64 sign = x.negative ? sign_bit(t) : 0;
  if (x.is_infinite()) return sign | (finite ? largest_finite(t) : infinity_bits(t));
  if (x.is_zero()) return sign;
  const int leading = x.exponent + x.top_bit();
  const int exponent = leading > least_exponent(t) ? leading : least_exponent(t);
  const u128 size = (u128(exponent - least_exponent(t)) << fraction_bits(t)) +
                    round_to_units(x, exponent - fraction_bits(t), mode);
  if (size <= largest_finite(t)) return sign | static_cast<u64>(size);
  const bool inward =
      mode == Rounding::kTowardZero || mode == (x.negative ? Rounding::kUp : Rounding::kDown);
  return sign | (finite || inward ? largest_finite(t) : infinity_bits(t));
}

inline Real round_to_integer(Real x, Rounding mode) {
  if (x.kind != Real::kFinite || x.exponent >= 0) return x;
  return {Real::kFinite, x.negative, round_to_units(x, 0, mode), 0};
}

// The rounding mode decides only the sign of an exact zero.
inline Real sum(Real x, Real y, Rounding mode = Rounding::kNearestEven) {
  if (x.is_nan() || y.is_nan()) return Real::nan();
  if (x.is_infinite()) return y.is_infinite() && x.negative != y.negative ? Real::nan() : x;
  if (y.is_infinite()) return y;
  const Real cancelled = Real::zero(mode == Rounding::kDown);
  if (x.is_zero()) return y.is_zero() && x.negative != y.negative ? cancelled : y;
  if (y.is_zero()) return x;
  x = x.with_top_bit(124);
  y = y.with_top_bit(124);
  const int unit = x.exponent > y.exponent ? x.exponent : y.exponent;
  s128 total = 0;
  for (const Real& term : {x, y}) {
    const u128 below = round_to_units(term, unit, Rounding::kTowardZero);
    const bool inexact = below != round_to_units(term.with_sign(false), unit, Rounding::kUp);
    const s128 size = static_cast<s128>(below | inexact);
    total += term.negative ? -size : size;
  }
  return total == 0 ? cancelled : Real::of(total, unit);
}

inline Real product(Real x, Real y) {
  const bool negative = x.negative != y.negative;
  if (x.is_nan() || y.is_nan()) return Real::nan();
  if (x.is_infinite() || y.is_infinite()) {
    return x.is_zero() || y.is_zero() ? Real::nan() : Real::infinity(negative);
  }
  return {Real::kFinite, negative, x.significand * y.significand, x.exponent + y.exponent};
}

inline Real quotient(Real x, Real y) {
  const bool negative = x.negative != y.negative;
  if (x.is_nan() || y.is_nan()) return Real::nan();
  if ((x.is_zero() && y.is_zero()) || (x.is_infinite() && y.is_infinite())) return Real::nan();
  if (x.is_infinite() || y.is_zero()) return Real::infinity(negative);
  if (x.is_zero() || y.is_infinite()) return Real::zero(negative);
  x = x.with_top_bit(124);
  y = y.with_top_bit(60);
  const bool inexact = x.significand % y.significand != 0;
  return {Real::kFinite, negative, x.significand / y.significand | inexact,
          x.exponent - y.exponent};
}

inline Real square_root(Real x) {
  if (x.is_zero()) return x;
  if (x.is_nan() || x.negative) return Real::nan();
  if (x.is_infinite()) return x;
  x = x.with_top_bit(124);
  if (x.exponent % 2 != 0) x = x.with_top_bit(125);
  u128 root = 0;
  for (u128 bit = u128{1} << 62; bit != 0; bit >>= 1) {
    if ((root + bit) * (root + bit) <= x.significand) root += bit;
  }
  return {Real::kFinite, false, root | (root * root != x.significand), x.exponent / 2};
}

// Orders the numbers of a type as integers. The two zeros are equal.
inline s64 rank(Type t, u64 bits) {
  const s64 size = static_cast<s64>(magnitude(t, bits));
  return (bits & sign_bit(t)) != 0 ? -size : size;
}

// PTX's min and max: a NaN loses to a number, and -0 is less than +0.
inline u64 extremum(Type t, u64 x, u64 y, bool greatest) {
  if (decode(t, x).is_nan()) return y;
  if (decode(t, y).is_nan()) return x;
  const bool x_less = rank(t, x) == rank(t, y) ? x > y : rank(t, x) < rank(t, y);
  return x_less == greatest ? y : x;
}
