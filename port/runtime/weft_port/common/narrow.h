// The 16-bit floats, half and bfloat16, as one template. Arithmetic is done in float, which has
// more than twice their precision, so that rounding a second time changes nothing.
#pragma once

#include "rounding.h"

namespace weft_port::narrow {

struct Half {
  static constexpr uint16_t kInfinity = 0x7c00;

  __host__ __device__ static float widen(uint16_t bits) {
#ifdef WEFT_PORT_DEVICE_PASS
    return __builtin_bit_cast(_Float16, bits);
#else
    const uint32_t moved = (bits & 0x8000u) << 16 | (bits & 0x7fffu) << 13;
    if ((bits & kInfinity) == kInfinity) return __builtin_bit_cast(float, moved | 0x7f800000);
    return __builtin_bit_cast(float, moved) * 0x1p112f;
#endif
  }

  __host__ __device__ static uint16_t nearest(float value) {
#ifdef WEFT_PORT_DEVICE_PASS
    return __builtin_bit_cast(uint16_t, static_cast<_Float16>(value));
#else
    const int sign = std::signbit(value) ? 0x8000 : 0;
    const float size = std::fabs(value);
    if (size >= 65520) return sign | kInfinity;
    const int exponent = size < 0x1p-14f ? -14 : std::ilogb(size);
    const auto steps = static_cast<int>(std::rint(std::ldexp(size, 10 - exponent)));
    return sign | (((exponent + 14) << 10) + steps);
#endif
  }
};

struct Bfloat {
  static constexpr uint16_t kInfinity = 0x7f80;

  __host__ __device__ static float widen(uint16_t bits) {
    return __builtin_bit_cast(float, uint32_t{bits} << 16);
  }
  __host__ __device__ static uint16_t nearest(float value) {
    const auto bits = __builtin_bit_cast(uint32_t, value);
    return (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
  }
};

inline constexpr uint16_t kNan = 0x7fff;

template <class Format>
struct alignas(2) Raw {
  unsigned short x;
};

template <class Format>
struct alignas(4) RawPair {
  unsigned short x, y;
};

template <class Format, rounding::Mode M, class From>
__host__ __device__ Raw<Format> rounded(From exact) {
  auto value = static_cast<float>(exact);
  if constexpr (!std::is_same_v<From, float> && sizeof(From) >= 4) {
    value = rounding::to_odd(value, rounding::conversion_error(exact, value));
  }
  if (std::isnan(value)) return {kNan};
  const uint16_t nearest = Format::nearest(value);
  const float back = Format::widen(nearest);
  return {rounding::corrected<M>(nearest, (value > back) - (value < back))};
}

template <class Format>
class Number {
 public:
  Number() = default;
  __host__ __device__ constexpr Number(Raw<Format> raw) : bits_(raw.x) {}

  template <class From>
    requires std::is_arithmetic_v<From>
  __host__ __device__ Number(From value) : Number(rounded<Format, rounding::kNearest>(value)) {}

  template <class Other>
  __host__ __device__ explicit Number(Number<Other> other) : Number(static_cast<float>(other)) {}

  __host__ __device__ operator float() const { return Format::widen(bits_); }
  __host__ __device__ constexpr operator Raw<Format>() const { return {bits_}; }

  template <class To>
    requires(std::is_integral_v<To> && !std::is_same_v<To, bool>)
  __host__ __device__ explicit operator To() const {
    return rounding::to_integer<To, rounding::kTowardZero>(Format::widen(bits_));
  }

  __host__ __device__ constexpr uint16_t bits() const { return bits_; }

 private:
  uint16_t bits_;
};

template <class Format>
struct alignas(4) Pair {
  Pair() = default;
  __host__ __device__ constexpr Pair(Number<Format> x, Number<Format> y) : x(x), y(y) {}
  __host__ __device__ constexpr Pair(RawPair<Format> raw)
      : x(Raw<Format>{raw.x}), y(Raw<Format>{raw.y}) {}
  __host__ __device__ constexpr operator RawPair<Format>() const { return {x.bits(), y.bits()}; }

  Number<Format> x, y;
};

// Three operands can round twice, so the sum is rounded to odd. The product is exact.
__host__ __device__ inline float fused(Number<Half> a, Number<Half> b, Number<Half> c) {
  const float product = float{a} * float{b};
  const float sum = product + float{c};
  return rounding::to_odd(sum, rounding::sum_error<float>(product, c, sum));
}

// Here the product may leave a float's range, so it is only used to find the error's sign.
__host__ __device__ inline float fused(Number<Bfloat> a, Number<Bfloat> b, Number<Bfloat> c) {
  const float product = float{a} * float{b};
  const float sum = std::fma(float{a}, float{b}, float{c});
  return rounding::to_odd(sum,
                          std::isinf(product) ? 0 : rounding::sum_error<float>(product, c, sum));
}

// A NaN loses, and -0 is below +0.
__host__ __device__ inline float least(float a, float b) {
  return a == b ? (std::signbit(a) ? a : b) : std::fmin(a, b);
}
__host__ __device__ inline float greatest(float a, float b) { return -least(-a, -b); }

}  // namespace weft_port::narrow
