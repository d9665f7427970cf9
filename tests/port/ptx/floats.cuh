// Edge values of the floating-point types, and the modifiers that act on a rounded result.
#pragma once

#include "harness.cuh"
#include "real.h"

inline Column float_edges(Type t) {
  const u64 one = encode(t, Real::of(1));
  const u64 half_place = encode(t, Real::of(1, -fraction_bits(t) - 1));  // 1 + this is a tie.
  Column values = {infinity_bits(t) | smallest_normal(t) / 2,            // A quiet NaN.
                   sign_bit(t) | infinity_bits(t) | 1,                   // A signalling NaN.
                   encode(t, Real::of(1, -1)), encode(t, Real::of(3))};
  for (u64 size : {0ull, 1ull, smallest_normal(t) - 1, smallest_normal(t), half_place, one - 1, one,
                   one + 1, largest_finite(t), infinity_bits(t)}) {
    values.push_back(size);
    values.push_back(size | sign_bit(t));
  }
  return in_each_lane(t, values);
}

inline Column edges(Type t) { return t.is_float() ? float_edges(t) : integer_edges(t); }

// In each lane, a number of either sign whose size is between 2^low and 2^high.
inline u64 random_float(Type t, int low, int high) {
  u64 word = 0;
  for (int lane = 0; lane < t.lanes; ++lane) {
    const int exponent = low + static_cast<int>(random_bits(16)) % (high - low);
    const Real x{Real::kFinite, random_bits(1) == 1, random_bits() | 1ull << 63, exponent - 63};
    word |= encode(t, x) << (lane * t.bits);
  }
  return word;
}

inline Rounding rounding_of(const Form& form) {
  if (form.has("rz") || form.has("rzi")) return Rounding::kTowardZero;
  if (form.has("rm") || form.has("rmi")) return Rounding::kDown;
  if (form.has("rp") || form.has("rpi")) return Rounding::kUp;
  return form.has("rna") ? Rounding::kNearestAway : Rounding::kNearestEven;
}

// Where the answer is a NaN, any NaN will do.
inline void expect_float(const Case& c, Type t, u64 actual, u64 expected) {
  if (decode(t, expected).is_nan()) {
    c.expect_that(decode(t, actual).is_nan(), actual, "a NaN");
  } else {
    c.expect_equal(actual, expected);
  }
}

// Rounds `exact` as the form says, and applies .satfinite, .sat and .relu.
inline void expect_rounded(const Case& c, Type t, u64 actual, Real exact, bool flush_result) {
  const Form& form = c.form;
  const bool sat = form.has("sat");
  const bool relu = form.has("relu");
  if (exact.is_nan() && (sat || relu)) return c.expect_equal(actual, sat ? 0 : canonical_nan(t));

  u64 bits = encode(t, exact, rounding_of(form), form.has("satfinite"));
  if (flush_result) {
    // Open: whether a result that rounds up to the smallest normal number counts as subnormal.
    const bool tiny = is_subnormal(t, encode(t, exact, Rounding::kTowardZero));
    if (tiny && !is_subnormal(t, bits)) return;
    bits = flush(t, bits);
  }
  if (sat || relu) {
    // Open: whether -0 is clamped to +0.
    if (bits == sign_bit(t)) return c.expect_that(magnitude(t, actual) == 0, actual, "a zero");
    const u64 one = encode(t, Real::of(1));
    bits = exact.negative ? 0 : sat && bits > one ? one : bits;
  }
  expect_float(c, t, actual, bits);
}
