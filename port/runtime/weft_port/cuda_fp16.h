// CUDA's half type, and the functions that are named after it.
#pragma once

#include "cuda.h"

#include "common/narrow_functions.h"

using __half = weft_port::narrow::Number<weft_port::narrow::Half>;
using __half2 = weft_port::narrow::Pair<weft_port::narrow::Half>;
using __half_raw = weft_port::narrow::Raw<weft_port::narrow::Half>;
using __half2_raw = weft_port::narrow::RawPair<weft_port::narrow::Half>;
using half = __half;
using half2 = __half2;
using __nv_half = __half;
using __nv_half2 = __half2;
using nv_half = __half;
using nv_half2 = __half2;

#define CUDART_INF_FP16 __ushort_as_half(0x7c00)
#define CUDART_NAN_FP16 __ushort_as_half(0x7fff)
#define CUDART_MIN_DENORM_FP16 __ushort_as_half(0x0001)
#define CUDART_MAX_NORMAL_FP16 __ushort_as_half(0x7bff)
#define CUDART_NEG_ZERO_FP16 __ushort_as_half(0x8000)
#define CUDART_ZERO_FP16 __ushort_as_half(0x0000)
#define CUDART_ONE_FP16 __ushort_as_half(0x3c00)

WEFT_PORT_EACH_ROUNDING(WEFT_PORT_TO_NARROW, __float2half, weft_port::narrow::Half, float)
WEFT_PORT_NARROW_CONVERSIONS(weft_port::narrow::Half, short, __short2half, __half2short)
WEFT_PORT_NARROW_CONVERSIONS(weft_port::narrow::Half, unsigned short, __ushort2half, __half2ushort)
WEFT_PORT_NARROW_CONVERSIONS(weft_port::narrow::Half, int, __int2half, __half2int)
WEFT_PORT_NARROW_CONVERSIONS(weft_port::narrow::Half, unsigned, __uint2half, __half2uint)
WEFT_PORT_NARROW_CONVERSIONS(weft_port::narrow::Half, long long, __ll2half, __half2ll)
WEFT_PORT_NARROW_CONVERSIONS(weft_port::narrow::Half, unsigned long long, __ull2half, __half2ull)

__host__ __device__ inline __half __float2half(float a) { return a; }
__host__ __device__ inline __half __double2half(double a) { return a; }
__host__ __device__ inline float __half2float(__half a) { return a; }
__host__ __device__ inline signed char __half2char_rz(__half a) {
  return static_cast<signed char>(a);
}
__host__ __device__ inline unsigned char __half2uchar_rz(__half a) {
  return static_cast<unsigned char>(a);
}
__host__ __device__ inline short __half_as_short(__half a) { return static_cast<short>(a.bits()); }
__host__ __device__ inline unsigned short __half_as_ushort(__half a) { return a.bits(); }
__host__ __device__ inline __half __ushort_as_half(unsigned short a) { return __half_raw{a}; }
__host__ __device__ inline __half __short_as_half(short a) { return __ushort_as_half(a); }

__host__ __device__ inline __half2 make_half2(__half x, __half y) { return {x, y}; }
__host__ __device__ inline __half2 __halves2half2(__half x, __half y) { return {x, y}; }
__host__ __device__ inline __half2 __half2half2(__half a) { return {a, a}; }
__host__ __device__ inline __half2 __float2half2_rn(float a) { return {a, a}; }
__host__ __device__ inline __half2 __floats2half2_rn(float x, float y) { return {x, y}; }
__host__ __device__ inline __half2 __float22half2_rn(float2 a) { return {a.x, a.y}; }
__host__ __device__ inline float2 __half22float2(__half2 a) { return {a.x, a.y}; }
__host__ __device__ inline __half __low2half(__half2 a) { return a.x; }
__host__ __device__ inline __half __high2half(__half2 a) { return a.y; }
__host__ __device__ inline __half2 __low2half2(__half2 a) { return {a.x, a.x}; }
__host__ __device__ inline __half2 __high2half2(__half2 a) { return {a.y, a.y}; }
__host__ __device__ inline __half2 __lows2half2(__half2 a, __half2 b) { return {a.x, b.x}; }
__host__ __device__ inline __half2 __highs2half2(__half2 a, __half2 b) { return {a.y, b.y}; }
