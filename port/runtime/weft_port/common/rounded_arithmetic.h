// __fadd_rn and its kin: one IEEE operation with a named rounding, never fused with another.
#pragma once

#include "overload.h"
#include "rounding.h"

namespace weft_port::rounding {

template <Mode M, class T>
__host__ __device__ T add(T a, T b) {
#pragma clang fp contract(off)
  const T sum = a + b;
  if (M == kDown && sum == 0) return std::signbit(a) || std::signbit(b) ? -T{0} : T{0};
  return corrected<M>(sum, sum_error(a, b, sum));
}

// Errors are taken between significands, where they cannot underflow.
template <Mode M, class T>
__host__ __device__ T multiply(T a, T b) {
#pragma clang fp contract(off)
  const T product = a * b;
  if constexpr (M == kNearest) return product;
  int a_exponent = 0, b_exponent = 0;
  a = std::frexp(a, &a_exponent);
  b = std::frexp(b, &b_exponent);
  return corrected<M>(product, std::fma(a, b, -std::ldexp(product, -a_exponent - b_exponent)));
}

template <Mode M, class T>
__host__ __device__ T divide(T a, T b) {
  const T quotient = a / b;
  if constexpr (M == kNearest) return quotient;
  int a_exponent = 0, b_exponent = 0;
  a = std::frexp(a, &a_exponent);
  b = std::frexp(b, &b_exponent);
  const T remainder = std::fma(-std::ldexp(quotient, b_exponent - a_exponent), b, a);
  return corrected<M>(quotient, b < 0 ? -remainder : remainder);
}

template <Mode M, class T>
__host__ __device__ T square_root(T a) {
  // A target's float root may be off by one place. Its double root is more than close enough.
  const auto root = static_cast<T>(std::sqrt(static_cast<double>(a)));
  const T scale = a < 1 ? static_cast<T>(0x1p60) : 1;
  return corrected<M>(root, std::fma(-root * scale, root * scale, a * scale * scale));
}

// The product of two floats is exact as a double, and rounding twice in one direction does no harm.
template <Mode M>
__host__ __device__ float fused(float a, float b, float c) {
  if constexpr (M == kNearest) return std::fma(a, b, c);
  return to_float<float, M>(add<M, double>(double{a} * b, c));
}

}  // namespace weft_port::rounding

#define WEFT_PORT_UNARY(name, mode, T, how, ...) \
  WEFT_PORT_PREFERRED T name(T a) { return weft_port::rounding::how<mode, T>(__VA_ARGS__); }
#define WEFT_PORT_BINARY(name, mode, T, how, ...) \
  WEFT_PORT_PREFERRED T name(T a, T b) { return weft_port::rounding::how<mode, T>(__VA_ARGS__); }
#define WEFT_PORT_FUSED(name, mode, T) \
  WEFT_PORT_PREFERRED T name(T a, T b, T c) { return weft_port::rounding::fused<mode>(a, b, c); }

WEFT_PORT_EACH_ROUNDING(WEFT_PORT_BINARY, __fadd, float, add, a, b)
WEFT_PORT_EACH_ROUNDING(WEFT_PORT_BINARY, __fsub, float, add, a, -b)
WEFT_PORT_EACH_ROUNDING(WEFT_PORT_BINARY, __fmul, float, multiply, a, b)
WEFT_PORT_EACH_ROUNDING(WEFT_PORT_BINARY, __fdiv, float, divide, a, b)
WEFT_PORT_EACH_ROUNDING(WEFT_PORT_UNARY, __frcp, float, divide, 1, a)
WEFT_PORT_EACH_ROUNDING(WEFT_PORT_UNARY, __fsqrt, float, square_root, a)
WEFT_PORT_EACH_ROUNDING(WEFT_PORT_FUSED, __fmaf, float)
WEFT_PORT_EACH_ROUNDING(WEFT_PORT_FUSED, __fmaf_ieee, float)
WEFT_PORT_EACH_ROUNDING(WEFT_PORT_BINARY, __dadd, double, add, a, b)
WEFT_PORT_EACH_ROUNDING(WEFT_PORT_BINARY, __dsub, double, add, a, -b)
WEFT_PORT_EACH_ROUNDING(WEFT_PORT_BINARY, __dmul, double, multiply, a, b)
WEFT_PORT_EACH_ROUNDING(WEFT_PORT_BINARY, __ddiv, double, divide, a, b)
WEFT_PORT_EACH_ROUNDING(WEFT_PORT_UNARY, __drcp, double, divide, 1, a)
WEFT_PORT_EACH_ROUNDING(WEFT_PORT_UNARY, __dsqrt, double, square_root, a)

#undef WEFT_PORT_UNARY
#undef WEFT_PORT_BINARY
#undef WEFT_PORT_FUSED

WEFT_PORT_PREFERRED double __fma_rn(double a, double b, double c) { return std::fma(a, b, c); }
WEFT_PORT_PREFERRED float __frsqrt_rn(float a) {
  return static_cast<float>(1 / std::sqrt(static_cast<double>(a)));
}
