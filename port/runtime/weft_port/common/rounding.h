// Directed rounding without a rounding mode: take the nearest result, learn on which side of it the
// exact one lies, and step once if need be.
#pragma once

#include <cmath>
#include <cstdint>
#include <limits>
#include <type_traits>

namespace weft_port::rounding {

enum Mode { kNearest, kTowardZero, kUp, kDown };

template <class T>
using BitsOf = std::conditional_t<sizeof(T) == 8, uint64_t,
                                  std::conditional_t<sizeof(T) == 4, uint32_t, uint16_t>>;

// `error` has the sign of exact - nearest. It is zero or NaN if there is nothing to correct.
template <Mode M, class T, class Error>
__host__ __device__ T corrected(T nearest, Error error) {
  auto bits = __builtin_bit_cast(BitsOf<T>, nearest);
  const bool is_negative = bits >> (8 * sizeof(T) - 1);
  const bool goes_up = M == kUp || (M == kTowardZero && is_negative);
  if (M != kNearest && (goes_up ? error > 0 : error < 0)) bits += goes_up == is_negative ? -1 : 1;
  return __builtin_bit_cast(T, bits);
}

// Keeps "inexact" in the last bit, so that a second, coarser rounding is still right.
template <class T, class Error>
__host__ __device__ T to_odd(T nearest, Error error) {
  const auto truncated = __builtin_bit_cast(BitsOf<T>, corrected<kTowardZero>(nearest, error));
  return __builtin_bit_cast(T, static_cast<BitsOf<T>>(truncated | (error > 0 || error < 0)));
}

// The sign of exact - nearest, for a conversion to floating point.
template <class From, class To>
__host__ __device__ int conversion_error(From exact, To nearest) {
  if constexpr (std::is_integral_v<From>) {
    constexpr To kBeyond = 2 * static_cast<To>(std::numeric_limits<From>::max() / 2 + 1);
    if (nearest >= kBeyond) return -1;
  }
  const auto back = static_cast<From>(nearest);
  return (exact > back) - (exact < back);
}

template <class To, Mode M, class From>
__host__ __device__ To to_float(From value) {
  const auto nearest = static_cast<To>(value);
  return corrected<M>(nearest, conversion_error(value, nearest));
}

// Saturates. As on NVIDIA's GPUs, NaN gives 0 if both types are narrower than 64 bits, and
// otherwise the top bit alone.
template <class To, Mode M, class From>
__host__ __device__ To to_integer(From value) {
  using Limits = std::numeric_limits<To>;
  constexpr bool kIsWide = sizeof(To) == 8 || sizeof(From) == 8;
  if (std::isnan(value)) return kIsWide ? static_cast<To>(1ull << (8 * sizeof(To) - 1)) : 0;
  if constexpr (M == kNearest) value = std::rint(value);
  if constexpr (M == kUp) value = std::ceil(value);
  if constexpr (M == kDown) value = std::floor(value);
  if (value <= static_cast<From>(Limits::min())) return Limits::min();
  return value >= static_cast<From>(Limits::max()) ? Limits::max() : static_cast<To>(value);
}

// a + b - sum, exactly.
template <class T>
__host__ __device__ T sum_error(T a, T b, T sum) {
#pragma clang fp contract(off)
  return std::fabs(a) > std::fabs(b) ? b - (sum - a) : a - (sum - b);
}

}  // namespace weft_port::rounding

// Calls `define(name_with_suffix, mode, ...)` for CUDA's four suffixes.
#define WEFT_PORT_EACH_ROUNDING(define, name, ...)                     \
  define(name##_rn, weft_port::rounding::kNearest, __VA_ARGS__)        \
      define(name##_rz, weft_port::rounding::kTowardZero, __VA_ARGS__) \
          define(name##_ru, weft_port::rounding::kUp, __VA_ARGS__)     \
              define(name##_rd, weft_port::rounding::kDown, __VA_ARGS__)
