// The functions and operators that half and bfloat16 share by name.
#pragma once

#include "device_library.h"
#include "narrow.h"

namespace weft_port::narrow {

// The format of the first 16-bit operand. Others may be plain numbers, as in `__hmul(2.0f, h)`.
template <class... Operands>
struct FirstFormat {};
template <class Format, class... Rest>
struct FirstFormat<Number<Format>, Rest...> {
  using Type = Format;
};
template <class First, class... Rest>
struct FirstFormat<First, Rest...> : FirstFormat<Rest...> {};

template <class... Operands>
using NumberOf = Number<typename FirstFormat<Operands...>::Type>;

// Keeps an operand out of deduction, so that it may be written in braces.
template <class Format>
using AnyPair = std::type_identity_t<Pair<Format>>;

}  // namespace weft_port::narrow

#define WEFT_PORT_NUMBER weft_port::narrow::Number<F>
#define WEFT_PORT_PAIR weft_port::narrow::Pair<F>
#define WEFT_PORT_ANY_PAIR weft_port::narrow::AnyPair<F>

// Each `value` is in terms of the floats a and b.
#define WEFT_PORT_UNARY(name, pair_name, value)                       \
  template <class F>                                                  \
  __host__ __device__ WEFT_PORT_NUMBER name(WEFT_PORT_NUMBER first) { \
    const float a = first;                                            \
    return value;                                                     \
  }                                                                   \
  template <class F>                                                  \
  __host__ __device__ WEFT_PORT_PAIR pair_name(WEFT_PORT_PAIR a) {    \
    return {name(a.x), name(a.y)};                                    \
  }
#define WEFT_PORT_OF_TWO(Result, name, value)                              \
  template <class A, class B, class N = weft_port::narrow::NumberOf<A, B>> \
  __host__ __device__ Result name(A first, B second) {                     \
    const float a = N(first), b = N(second);                               \
    return value;                                                          \
  }
#define WEFT_PORT_BINARY(name, pair_name, value)                                         \
  WEFT_PORT_OF_TWO(N, name, value)                                                       \
  template <class F>                                                                     \
  __host__ __device__ WEFT_PORT_PAIR pair_name(WEFT_PORT_PAIR a, WEFT_PORT_ANY_PAIR b) { \
    return {name(a.x, b.x), name(a.y, b.y)};                                             \
  }
#define WEFT_PORT_FUSED(name, pair_name, value)                                        \
  template <class A, class B, class C, class N = weft_port::narrow::NumberOf<A, B, C>> \
  __host__ __device__ N name(A a, B b, C c) {                                          \
    const float sum = weft_port::narrow::fused(N(a), N(b), N(c));                      \
    return value;                                                                      \
  }                                                                                    \
  template <class F>                                                                   \
  __host__ __device__ WEFT_PORT_PAIR pair_name(WEFT_PORT_PAIR a, WEFT_PORT_ANY_PAIR b, \
                                               WEFT_PORT_ANY_PAIR c) {                 \
    return {name(a.x, b.x, c.x), name(a.y, b.y, c.y)};                                 \
  }
#define WEFT_PORT_COMPARISON(name, both_name, value)                                   \
  WEFT_PORT_OF_TWO(bool, name, value)                                                  \
  template <class F>                                                                   \
  __host__ __device__ WEFT_PORT_PAIR name##2(WEFT_PORT_PAIR a, WEFT_PORT_ANY_PAIR b) { \
    return {name(a.x, b.x), name(a.y, b.y)};                                           \
  }                                                                                    \
  template <class F>                                                                   \
  __host__ __device__ unsigned name##2_mask(WEFT_PORT_PAIR a, WEFT_PORT_ANY_PAIR b) {  \
    return (name(a.x, b.x) ? 0xffff : 0) | (name(a.y, b.y) ? 0xffff0000 : 0);          \
  }                                                                                    \
  template <class F>                                                                   \
  __host__ __device__ bool both_name(WEFT_PORT_PAIR a, WEFT_PORT_ANY_PAIR b) {         \
    return name(a.x, b.x) && name(a.y, b.y);                                           \
  }

WEFT_PORT_UNARY(__hneg, __hneg2, -a)
WEFT_PORT_UNARY(__habs, __habs2, std::fabs(a))
WEFT_PORT_UNARY(hceil, h2ceil, std::ceil(a))
WEFT_PORT_UNARY(hfloor, h2floor, std::floor(a))
WEFT_PORT_UNARY(hrint, h2rint, std::rint(a))
WEFT_PORT_UNARY(htrunc, h2trunc, std::trunc(a))
WEFT_PORT_UNARY(hrcp, h2rcp, 1 / a)
WEFT_PORT_UNARY(hsqrt, h2sqrt, std::sqrt(a))
WEFT_PORT_UNARY(hrsqrt, h2rsqrt, rsqrtf(a))
WEFT_PORT_UNARY(hexp, h2exp, std::exp(a))
WEFT_PORT_UNARY(hexp2, h2exp2, std::exp2(a))
WEFT_PORT_UNARY(hexp10, h2exp10, exp10f(a))
WEFT_PORT_UNARY(hlog, h2log, std::log(a))
WEFT_PORT_UNARY(hlog2, h2log2, std::log2(a))
WEFT_PORT_UNARY(hlog10, h2log10, std::log10(a))
WEFT_PORT_UNARY(hsin, h2sin, std::sin(a))
WEFT_PORT_UNARY(hcos, h2cos, std::cos(a))
WEFT_PORT_UNARY(htanh, h2tanh, std::tanh(a))
WEFT_PORT_UNARY(htanh_approx, h2tanh_approx, std::tanh(a))

WEFT_PORT_BINARY(__hadd, __hadd2, a + b)
WEFT_PORT_BINARY(__hsub, __hsub2, a - b)
WEFT_PORT_BINARY(__hmul, __hmul2, (a * b))
WEFT_PORT_BINARY(__hdiv, __h2div, a / b)
WEFT_PORT_BINARY(__hadd_rn, __hadd2_rn, a + b)
WEFT_PORT_BINARY(__hsub_rn, __hsub2_rn, a - b)
WEFT_PORT_BINARY(__hmul_rn, __hmul2_rn, (a * b))
WEFT_PORT_BINARY(__hadd_sat, __hadd2_sat, __saturatef(a + b))
WEFT_PORT_BINARY(__hsub_sat, __hsub2_sat, __saturatef(a - b))
WEFT_PORT_BINARY(__hmul_sat, __hmul2_sat, __saturatef((a * b)))
WEFT_PORT_BINARY(__hmin, __hmin2, weft_port::narrow::least(a, b))
WEFT_PORT_BINARY(__hmax, __hmax2, weft_port::narrow::greatest(a, b))
WEFT_PORT_BINARY(__hmin_nan, __hmin2_nan, a != a || b != b ? NAN : weft_port::narrow::least(a, b))
WEFT_PORT_BINARY(__hmax_nan, __hmax2_nan,
                 a != a || b != b ? NAN : weft_port::narrow::greatest(a, b))

WEFT_PORT_FUSED(__hfma, __hfma2, sum)
WEFT_PORT_FUSED(__hfma_sat, __hfma2_sat, __saturatef(sum))
WEFT_PORT_FUSED(__hfma_relu, __hfma2_relu, sum <= 0 ? 0 : sum)

WEFT_PORT_COMPARISON(__heq, __hbeq2, a == b)
WEFT_PORT_COMPARISON(__hne, __hbne2, (a < b) || (a > b))
WEFT_PORT_COMPARISON(__hlt, __hblt2, a < b)
WEFT_PORT_COMPARISON(__hle, __hble2, a <= b)
WEFT_PORT_COMPARISON(__hgt, __hbgt2, a > b)
WEFT_PORT_COMPARISON(__hge, __hbge2, a >= b)
WEFT_PORT_COMPARISON(__hequ, __hbequ2, !(a < b) && !(a > b))
WEFT_PORT_COMPARISON(__hneu, __hbneu2, a != b)
WEFT_PORT_COMPARISON(__hltu, __hbltu2, !(a >= b))
WEFT_PORT_COMPARISON(__hleu, __hbleu2, !(a > b))
WEFT_PORT_COMPARISON(__hgtu, __hbgtu2, !(a <= b))
WEFT_PORT_COMPARISON(__hgeu, __hbgeu2, !(a < b))

template <class F>
__host__ __device__ bool __hisnan(WEFT_PORT_NUMBER a) {
  return (a.bits() & 0x7fff) > F::kInfinity;
}
template <class F>
__host__ __device__ WEFT_PORT_PAIR __hisnan2(WEFT_PORT_PAIR a) {
  return {__hisnan(a.x), __hisnan(a.y)};
}
template <class F>
__host__ __device__ int __hisinf(WEFT_PORT_NUMBER a) {
  return (a.bits() == F::kInfinity) - (a.bits() == (F::kInfinity | 0x8000));
}

// a * b + c, on complex numbers.
template <class F>
__host__ __device__ WEFT_PORT_PAIR __hcmadd(WEFT_PORT_PAIR a, WEFT_PORT_ANY_PAIR b,
                                            WEFT_PORT_ANY_PAIR c) {
  return {__hfma(__hneg(a.y), b.y, __hfma(a.x, b.x, c.x)), __hfma(a.y, b.x, __hfma(a.x, b.y, c.y))};
}

template <class F>
__host__ __device__ float __low2float(WEFT_PORT_PAIR a) {
  return a.x;
}
template <class F>
__host__ __device__ float __high2float(WEFT_PORT_PAIR a) {
  return a.y;
}
template <class F>
__host__ __device__ WEFT_PORT_PAIR __lowhigh2highlow(WEFT_PORT_PAIR a) {
  return {a.y, a.x};
}

// A pair is added in one step, which is more than CUDA promises.
template <class F>
__device__ WEFT_PORT_NUMBER atomicAdd(WEFT_PORT_NUMBER* address,
                                      std::type_identity_t<WEFT_PORT_NUMBER> value) {
  return weft_port::atomic_update<weft_port::Order::Relaxed, weft_port::Scope::Device>(
      address, [value](WEFT_PORT_NUMBER old) { return __hadd(old, value); });
}
template <class F>
__device__ WEFT_PORT_PAIR atomicAdd(WEFT_PORT_PAIR* address, WEFT_PORT_ANY_PAIR value) {
  return weft_port::atomic_update<weft_port::Order::Relaxed, weft_port::Scope::Device>(
      address, [value](WEFT_PORT_PAIR old) { return __hadd2(old, value); });
}

#undef WEFT_PORT_NUMBER
#undef WEFT_PORT_PAIR
#undef WEFT_PORT_ANY_PAIR
#undef WEFT_PORT_UNARY
#undef WEFT_PORT_OF_TWO
#undef WEFT_PORT_BINARY
#undef WEFT_PORT_FUSED
#undef WEFT_PORT_COMPARISON

// Operators are templates, so that a program's own win. Numbers compare by converting to float.
namespace weft_port::narrow {

#define WEFT_PORT_OPERATOR(symbol, assigning, function, pair_function)        \
  template <class F>                                                          \
  __host__ __device__ Number<F> operator symbol(Number<F> a, Number<F> b) {   \
    return function(a, b);                                                    \
  }                                                                           \
  template <class F>                                                          \
  __host__ __device__ Pair<F> operator symbol(Pair<F> a, Pair<F> b) {         \
    return pair_function(a, b);                                               \
  }                                                                           \
  template <class F, class B>                                                 \
  __host__ __device__ Number<F>& operator assigning(Number<F>& a, B b) {      \
    return a = function(a, b);                                                \
  }                                                                           \
  template <class F>                                                          \
  __host__ __device__ Pair<F>& operator assigning(Pair<F>& a, AnyPair<F> b) { \
    return a = pair_function(a, b);                                           \
  }
WEFT_PORT_OPERATOR(+, +=, __hadd, __hadd2)
WEFT_PORT_OPERATOR(-, -=, __hsub, __hsub2)
WEFT_PORT_OPERATOR(*, *=, __hmul, __hmul2)
WEFT_PORT_OPERATOR(/, /=, __hdiv, __h2div)
#undef WEFT_PORT_OPERATOR

#define WEFT_PORT_PAIR_COMPARISON(symbol, function)                \
  template <class F>                                               \
  __host__ __device__ bool operator symbol(Pair<F> a, Pair<F> b) { \
    return function(a, b);                                         \
  }
WEFT_PORT_PAIR_COMPARISON(==, __hbeq2)
WEFT_PORT_PAIR_COMPARISON(!=, __hbneu2)
WEFT_PORT_PAIR_COMPARISON(<, __hblt2)
WEFT_PORT_PAIR_COMPARISON(<=, __hble2)
WEFT_PORT_PAIR_COMPARISON(>, __hbgt2)
WEFT_PORT_PAIR_COMPARISON(>=, __hbge2)
#undef WEFT_PORT_PAIR_COMPARISON

#define WEFT_PORT_UNARY_OPERATORS(Kind, negate, ...)        \
  template <class F>                                        \
  __host__ __device__ Kind<F> operator+(Kind<F> a) {        \
    return a;                                               \
  }                                                         \
  template <class F>                                        \
  __host__ __device__ Kind<F> operator-(Kind<F> a) {        \
    return negate(a);                                       \
  }                                                         \
  template <class F>                                        \
  __host__ __device__ Kind<F>& operator++(Kind<F>& a) {     \
    return a += Kind<F>(__VA_ARGS__);                       \
  }                                                         \
  template <class F>                                        \
  __host__ __device__ Kind<F>& operator--(Kind<F>& a) {     \
    return a -= Kind<F>(__VA_ARGS__);                       \
  }                                                         \
  template <class F>                                        \
  __host__ __device__ Kind<F> operator++(Kind<F>& a, int) { \
    const Kind<F> old = a;                                  \
    ++a;                                                    \
    return old;                                             \
  }                                                         \
  template <class F>                                        \
  __host__ __device__ Kind<F> operator--(Kind<F>& a, int) { \
    const Kind<F> old = a;                                  \
    --a;                                                    \
    return old;                                             \
  }
WEFT_PORT_UNARY_OPERATORS(Number, __hneg, 1)
WEFT_PORT_UNARY_OPERATORS(Pair, __hneg2, 1, 1)
#undef WEFT_PORT_UNARY_OPERATORS

}  // namespace weft_port::narrow

// For cuda_fp16.h and cuda_bf16.h: conversions between a format and the integer T, in each
// rounding.
#define WEFT_PORT_TO_NARROW(name, mode, Format, T)                             \
  __host__ __device__ inline weft_port::narrow::Number<Format> name(T value) { \
    return weft_port::narrow::rounded<Format, mode>(value);                    \
  }
#define WEFT_PORT_FROM_NARROW(name, mode, Format, T)                           \
  __host__ __device__ inline T name(weft_port::narrow::Number<Format> value) { \
    return weft_port::rounding::to_integer<T, mode, float>(value);             \
  }
#define WEFT_PORT_NARROW_CONVERSIONS(Format, T, to_narrow, from_narrow) \
  WEFT_PORT_EACH_ROUNDING(WEFT_PORT_TO_NARROW, to_narrow, Format, T)    \
  WEFT_PORT_EACH_ROUNDING(WEFT_PORT_FROM_NARROW, from_narrow, Format, T)
