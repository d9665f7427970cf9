// CUDA's complex numbers, which are pairs with the real part first.
#pragma once

#include "cuda.h"

using cuFloatComplex = float2;
using cuDoubleComplex = double2;
using cuComplex = cuFloatComplex;

// Division scales by the divisor's size first, so that its square cannot overflow.
#define WEFT_PORT_COMPLEX(Z, T, make, real, imaginary, conjugate, add, subtract, multiply, divide, \
                          size, fused)                                                             \
  __host__ __device__ inline Z make(T x, T y) { return {x, y}; }                                   \
  __host__ __device__ inline T real(Z a) { return a.x; }                                           \
  __host__ __device__ inline T imaginary(Z a) { return a.y; }                                      \
  __host__ __device__ inline T size(Z a) { return std::hypot(a.x, a.y); }                          \
  __host__ __device__ inline Z conjugate(Z a) { return {a.x, -a.y}; }                              \
  __host__ __device__ inline Z add(Z a, Z b) { return {a.x + b.x, a.y + b.y}; }                    \
  __host__ __device__ inline Z subtract(Z a, Z b) { return {a.x - b.x, a.y - b.y}; }               \
  __host__ __device__ inline Z multiply(Z a, Z b) {                                                \
    return {a.x * b.x - a.y * b.y, a.x * b.y + a.y * b.x};                                         \
  }                                                                                                \
  __host__ __device__ inline Z fused(Z a, Z b, Z c) { return add(multiply(a, b), c); }             \
  __host__ __device__ inline Z divide(Z a, Z b) {                                                  \
    const T scale = std::fabs(b.x) + std::fabs(b.y);                                               \
    const Z unit{b.x / scale, b.y / scale};                                                        \
    const Z product = multiply({a.x / scale, a.y / scale}, conjugate(unit));                       \
    const T square = unit.x * unit.x + unit.y * unit.y;                                            \
    return {product.x / square, product.y / square};                                               \
  }
WEFT_PORT_COMPLEX(cuFloatComplex, float, make_cuFloatComplex, cuCrealf, cuCimagf, cuConjf, cuCaddf,
                  cuCsubf, cuCmulf, cuCdivf, cuCabsf, cuCfmaf)
WEFT_PORT_COMPLEX(cuDoubleComplex, double, make_cuDoubleComplex, cuCreal, cuCimag, cuConj, cuCadd,
                  cuCsub, cuCmul, cuCdiv, cuCabs, cuCfma)
#undef WEFT_PORT_COMPLEX

__host__ __device__ inline cuComplex make_cuComplex(float x, float y) { return {x, y}; }
__host__ __device__ inline cuDoubleComplex cuComplexFloatToDouble(cuFloatComplex a) {
  return {a.x, a.y};
}
__host__ __device__ inline cuFloatComplex cuComplexDoubleToFloat(cuDoubleComplex a) {
  return {static_cast<float>(a.x), static_cast<float>(a.y)};
}
