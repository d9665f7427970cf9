// The math functions that CUDA adds to the C library's, for the host and the device.
#pragma once

#include <cmath>
#include <limits>
#include <type_traits>

#include "overload.h"
#include "rounding.h"

// As in CUDA these are no templates, so they win over std::min, and mixed signs compare unsigned.
#define WEFT_PORT_MIN_MAX(min, max, T, A, B)                                                    \
  WEFT_PORT_PREFERRED T min(A a, B b) { return static_cast<T>(a) < static_cast<T>(b) ? a : b; } \
  WEFT_PORT_PREFERRED T max(A a, B b) { return static_cast<T>(a) < static_cast<T>(b) ? b : a; }
#define WEFT_PORT_INTEGER_MIN_MAX(T)                              \
  WEFT_PORT_MIN_MAX(min, max, T, T, T)                            \
  WEFT_PORT_MIN_MAX(min, max, unsigned T, unsigned T, unsigned T) \
  WEFT_PORT_MIN_MAX(min, max, unsigned T, unsigned T, T)          \
  WEFT_PORT_MIN_MAX(min, max, unsigned T, T, unsigned T)
#define WEFT_PORT_FLOAT_MIN_MAX(T, A, B)                                \
  WEFT_PORT_PREFERRED T min(A a, B b) { return std::fmin(T{a}, T{b}); } \
  WEFT_PORT_PREFERRED T max(A a, B b) { return std::fmax(T{a}, T{b}); }
WEFT_PORT_INTEGER_MIN_MAX(int)
WEFT_PORT_INTEGER_MIN_MAX(long)
WEFT_PORT_INTEGER_MIN_MAX(long long)
WEFT_PORT_MIN_MAX(umin, umax, unsigned, unsigned, unsigned)
WEFT_PORT_MIN_MAX(llmin, llmax, long long, long long, long long)
WEFT_PORT_MIN_MAX(ullmin, ullmax, unsigned long long, unsigned long long, unsigned long long)
WEFT_PORT_FLOAT_MIN_MAX(float, float, float)
WEFT_PORT_FLOAT_MIN_MAX(double, double, double)
WEFT_PORT_FLOAT_MIN_MAX(double, float, double)
WEFT_PORT_FLOAT_MIN_MAX(double, double, float)
#undef WEFT_PORT_MIN_MAX
#undef WEFT_PORT_INTEGER_MIN_MAX
#undef WEFT_PORT_FLOAT_MIN_MAX

namespace weft_port::math {

inline constexpr double kPi = 3.14159265358979323846;
inline constexpr double kRootOfPi = 1.77245385090551602730;
inline constexpr double kRootOfTwo = 1.41421356237309504880;
inline constexpr double kInfinity = std::numeric_limits<double>::infinity();

// sin(pi * (x + quarter_turns / 2)). The reduction is exact, so whole and half numbers are too.
template <class T>
__host__ __device__ T sine_of_half_turns(T x, int quarter_turns) {
  if (!std::isfinite(x)) return x - x;
  const T within_turn = std::fabs(x) < T{0x1p60f} ? x - 2 * std::trunc(x / 2) : 0;
  const T quarters = std::rint(2 * within_turn);
  const T angle = (within_turn - quarters / 2) * static_cast<T>(kPi);
  const int quadrant = static_cast<int>(quarters) + quarter_turns;
  const T value = quadrant & 1 ? std::cos(angle) : std::sin(angle);
  if (value == 0) return quarter_turns == 0 ? std::copysign(T{0}, x) : 0;
  return quadrant & 2 ? -value : value;
}

// exp(x * x) * erfc(x). Where erfc underflows, Laplace's continued fraction needs few terms.
__host__ __device__ inline double scaled_erfc(double x) {
  if (x < -27) return kInfinity;
  if (x < 8) {
    const double square = x * x;
    return std::exp(square) * (1 + std::fma(x, x, -square)) * std::erfc(x);
  }
  double tail = x;
  for (int term = 16; term > 0; --term) tail = x + 0.5 * term / tail;
  return 1 / kRootOfPi / tail;
}

// Newton's method on erf, for |y| <= 1/2.
__host__ __device__ inline double inverse_of_small_erf(double y) {
  double x = y * (kRootOfPi / 2);
  for (int step = 0; step < 4; ++step) x -= (std::erf(x) - y) * std::exp(x * x) * (kRootOfPi / 2);
  return x;
}

// Newton's method on log(erfc), which is concave, so it converges from the right.
__host__ __device__ inline double inverse_erfc(double y) {
  if (y >= 0.5 && y <= 1.5) return inverse_of_small_erf(1 - y);
  const double logarithm = std::log(y < 1 ? y : 2 - y);
  double x = std::sqrt(-logarithm);
  for (int step = 0; step < 6 && x < kInfinity; ++step) {
    const double scaled = scaled_erfc(x);
    x += (std::log(scaled) - x * x - logarithm) * scaled * (kRootOfPi / 2);
  }
  return y < 1 ? x : -x;
}

__host__ __device__ inline double inverse_erf(double y) {
  if (std::fabs(y) <= 0.5) return inverse_of_small_erf(y);
  return std::copysign(inverse_erfc(1 - std::fabs(y)), y);
}

template <class T>
__host__ __device__ T length(int count, const T* values) {
  T result = 0;
  for (int i = 0; i < count; ++i) result = std::hypot(result, values[i]);
  return result;
}

}  // namespace weft_port::math

// Defines name(double), name(float) and namef(float). `parameters` and the body may use T.
#define WEFT_PORT_MATH_FOR(Type, name, parameters, ...) \
  WEFT_PORT_PREFERRED auto name parameters(Type) {      \
    using T [[maybe_unused]] = Type;                    \
    using namespace weft_port::rounding;                \
    using namespace weft_port::math;                    \
    return __VA_ARGS__;                                 \
  }
#define WEFT_PORT_MATH(name, float_name, ...)   \
  WEFT_PORT_MATH_FOR(double, name, __VA_ARGS__) \
  WEFT_PORT_MATH_FOR(float, name, __VA_ARGS__)  \
  WEFT_PORT_MATH_FOR(float, float_name, __VA_ARGS__)
#define WEFT_PORT_X(T) (T x)
#define WEFT_PORT_XY(T) (T x, T y)
#define WEFT_PORT_XYZ(T) (T x, T y, T z)
#define WEFT_PORT_XYZW(T) (T x, T y, T z, T w)
#define WEFT_PORT_ARRAY(T) (int count, const T* values)
#define WEFT_PORT_X_TO_TWO(T) (T x, T * sine, T * cosine)

WEFT_PORT_MATH(rsqrt, rsqrtf, WEFT_PORT_X, 1 / std::sqrt(x))
WEFT_PORT_MATH(rcbrt, rcbrtf, WEFT_PORT_X, 1 / std::cbrt(x))
WEFT_PORT_MATH(sinpi, sinpif, WEFT_PORT_X, sine_of_half_turns(x, 0))
WEFT_PORT_MATH(cospi, cospif, WEFT_PORT_X, sine_of_half_turns(x, 1))
WEFT_PORT_MATH(sincospi, sincospif, WEFT_PORT_X_TO_TWO,
               void((*sine = sinpi(x), *cosine = cospi(x))))
WEFT_PORT_MATH(erfcx, erfcxf, WEFT_PORT_X, static_cast<T>(scaled_erfc(x)))
WEFT_PORT_MATH(erfinv, erfinvf, WEFT_PORT_X, static_cast<T>(inverse_erf(x)))
WEFT_PORT_MATH(erfcinv, erfcinvf, WEFT_PORT_X, static_cast<T>(inverse_erfc(x)))
WEFT_PORT_MATH(normcdf, normcdff, WEFT_PORT_X, static_cast<T>(std::erfc(-x / kRootOfTwo) / 2))
WEFT_PORT_MATH(normcdfinv, normcdfinvf, WEFT_PORT_X,
               static_cast<T>(-kRootOfTwo* inverse_erfc(2.0 * x)))
WEFT_PORT_MATH(rhypot, rhypotf, WEFT_PORT_XY, 1 / std::hypot(x, y))
WEFT_PORT_MATH(norm3d, norm3df, WEFT_PORT_XYZ, std::hypot(std::hypot(x, y), z))
WEFT_PORT_MATH(rnorm3d, rnorm3df, WEFT_PORT_XYZ, 1 / norm3d(x, y, z))
WEFT_PORT_MATH(norm4d, norm4df, WEFT_PORT_XYZW, std::hypot(std::hypot(x, y), std::hypot(z, w)))
WEFT_PORT_MATH(rnorm4d, rnorm4df, WEFT_PORT_XYZW, 1 / norm4d(x, y, z, w))
WEFT_PORT_MATH(norm, normf, WEFT_PORT_ARRAY, length(count, values))
WEFT_PORT_MATH(rnorm, rnormf, WEFT_PORT_ARRAY, 1 / length(count, values))

#ifndef __HIP__
// glibc declares these, but SYCL's device library lacks them.
WEFT_PORT_MATH(lrint, lrintf, WEFT_PORT_X, to_integer<long, kNearest>(x))
WEFT_PORT_MATH(llrint, llrintf, WEFT_PORT_X, to_integer<long long, kNearest>(x))
WEFT_PORT_MATH(lround, lroundf, WEFT_PORT_X, to_integer<long, kTowardZero>(std::round(x)))
WEFT_PORT_MATH(llround, llroundf, WEFT_PORT_X, to_integer<long long, kTowardZero>(std::round(x)))
WEFT_PORT_MATH(exp10, exp10f, WEFT_PORT_X, sycl::exp10(x))
WEFT_PORT_MATH(sincos, sincosf, WEFT_PORT_X_TO_TWO,
               void((*sine = std::sin(x), *cosine = std::cos(x))))
#endif

#undef WEFT_PORT_MATH_FOR
#undef WEFT_PORT_MATH
#undef WEFT_PORT_X
#undef WEFT_PORT_XY
#undef WEFT_PORT_XYZ
#undef WEFT_PORT_XYZW
#undef WEFT_PORT_ARRAY
#undef WEFT_PORT_X_TO_TWO

// An integer argument means a double.
template <class T>
  requires std::is_integral_v<T>
__host__ __device__ double rsqrt(T x) {
  return rsqrt(static_cast<double>(x));
}

// NaN gives 0.
WEFT_PORT_PREFERRED float __saturatef(float x) { return x > 0 ? (x < 1 ? x : 1) : 0; }
WEFT_PORT_PREFERRED float fdividef(float x, float y) { return x / y; }
WEFT_PORT_PREFERRED float __fdividef(float x, float y) { return x / y; }
WEFT_PORT_PREFERRED float __tanhf(float x) { return std::tanh(x); }

// HIP's compiler has the fast forms. SYCL's promise no accuracy, so the exact ones stand in.
#ifndef __HIP__
WEFT_PORT_PREFERRED float __expf(float x) { return std::exp(x); }
WEFT_PORT_PREFERRED float __exp10f(float x) { return exp10f(x); }
WEFT_PORT_PREFERRED float __logf(float x) { return std::log(x); }
WEFT_PORT_PREFERRED float __log2f(float x) { return std::log2(x); }
WEFT_PORT_PREFERRED float __log10f(float x) { return std::log10(x); }
WEFT_PORT_PREFERRED float __powf(float x, float y) { return std::pow(x, y); }
WEFT_PORT_PREFERRED float __sinf(float x) { return std::sin(x); }
WEFT_PORT_PREFERRED float __cosf(float x) { return std::cos(x); }
WEFT_PORT_PREFERRED float __tanf(float x) { return std::tan(x); }
WEFT_PORT_PREFERRED void __sincosf(float x, float* sine, float* cosine) {
  sincosf(x, sine, cosine);
}
#endif
