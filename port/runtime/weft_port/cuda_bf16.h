// CUDA's bfloat16 type, and the functions that are named after it.
#pragma once

#include "cuda.h"

#include "common/narrow_functions.h"
#include "cuda_fp16.h"

using __nv_bfloat16 = weft_port::narrow::Number<weft_port::narrow::Bfloat>;
using __nv_bfloat162 = weft_port::narrow::Pair<weft_port::narrow::Bfloat>;
using __nv_bfloat16_raw = weft_port::narrow::Raw<weft_port::narrow::Bfloat>;
using __nv_bfloat162_raw = weft_port::narrow::RawPair<weft_port::narrow::Bfloat>;
using nv_bfloat16 = __nv_bfloat16;
using nv_bfloat162 = __nv_bfloat162;

#define CUDART_INF_BF16 __ushort_as_bfloat16(0x7f80)
#define CUDART_NAN_BF16 __ushort_as_bfloat16(0x7fff)
#define CUDART_MIN_DENORM_BF16 __ushort_as_bfloat16(0x0001)
#define CUDART_MAX_NORMAL_BF16 __ushort_as_bfloat16(0x7f7f)
#define CUDART_NEG_ZERO_BF16 __ushort_as_bfloat16(0x8000)
#define CUDART_ZERO_BF16 __ushort_as_bfloat16(0x0000)
#define CUDART_ONE_BF16 __ushort_as_bfloat16(0x3f80)

WEFT_PORT_EACH_ROUNDING(WEFT_PORT_TO_NARROW, __float2bfloat16, weft_port::narrow::Bfloat, float)
WEFT_PORT_NARROW_CONVERSIONS(weft_port::narrow::Bfloat, short, __short2bfloat16, __bfloat162short)
WEFT_PORT_NARROW_CONVERSIONS(weft_port::narrow::Bfloat, unsigned short, __ushort2bfloat16,
                             __bfloat162ushort)
WEFT_PORT_NARROW_CONVERSIONS(weft_port::narrow::Bfloat, int, __int2bfloat16, __bfloat162int)
WEFT_PORT_NARROW_CONVERSIONS(weft_port::narrow::Bfloat, unsigned, __uint2bfloat16, __bfloat162uint)
WEFT_PORT_NARROW_CONVERSIONS(weft_port::narrow::Bfloat, long long, __ll2bfloat16, __bfloat162ll)
WEFT_PORT_NARROW_CONVERSIONS(weft_port::narrow::Bfloat, unsigned long long, __ull2bfloat16,
                             __bfloat162ull)

__host__ __device__ inline __nv_bfloat16 __float2bfloat16(float a) { return a; }
__host__ __device__ inline __nv_bfloat16 __double2bfloat16(double a) { return a; }
__host__ __device__ inline float __bfloat162float(__nv_bfloat16 a) { return a; }
__host__ __device__ inline signed char __bfloat162char_rz(__nv_bfloat16 a) {
  return static_cast<signed char>(a);
}
__host__ __device__ inline unsigned char __bfloat162uchar_rz(__nv_bfloat16 a) {
  return static_cast<unsigned char>(a);
}
__host__ __device__ inline short __bfloat16_as_short(__nv_bfloat16 a) {
  return static_cast<short>(a.bits());
}
__host__ __device__ inline unsigned short __bfloat16_as_ushort(__nv_bfloat16 a) { return a.bits(); }
__host__ __device__ inline __nv_bfloat16 __ushort_as_bfloat16(unsigned short a) {
  return __nv_bfloat16_raw{a};
}
__host__ __device__ inline __nv_bfloat16 __short_as_bfloat16(short a) {
  return __ushort_as_bfloat16(a);
}

__host__ __device__ inline __nv_bfloat162 make_bfloat162(__nv_bfloat16 x, __nv_bfloat16 y) {
  return {x, y};
}
__host__ __device__ inline __nv_bfloat162 __halves2bfloat162(__nv_bfloat16 x, __nv_bfloat16 y) {
  return {x, y};
}
__host__ __device__ inline __nv_bfloat162 __bfloat162bfloat162(__nv_bfloat16 a) { return {a, a}; }
__host__ __device__ inline __nv_bfloat162 __float2bfloat162_rn(float a) { return {a, a}; }
__host__ __device__ inline __nv_bfloat162 __floats2bfloat162_rn(float x, float y) { return {x, y}; }
__host__ __device__ inline __nv_bfloat162 __float22bfloat162_rn(float2 a) { return {a.x, a.y}; }
__host__ __device__ inline float2 __bfloat1622float2(__nv_bfloat162 a) { return {a.x, a.y}; }
__host__ __device__ inline __nv_bfloat16 __low2bfloat16(__nv_bfloat162 a) { return a.x; }
__host__ __device__ inline __nv_bfloat16 __high2bfloat16(__nv_bfloat162 a) { return a.y; }
__host__ __device__ inline __nv_bfloat162 __low2bfloat162(__nv_bfloat162 a) { return {a.x, a.x}; }
__host__ __device__ inline __nv_bfloat162 __high2bfloat162(__nv_bfloat162 a) { return {a.y, a.y}; }
__host__ __device__ inline __nv_bfloat162 __lows2bfloat162(__nv_bfloat162 a, __nv_bfloat162 b) {
  return {a.x, b.x};
}
__host__ __device__ inline __nv_bfloat162 __highs2bfloat162(__nv_bfloat162 a, __nv_bfloat162 b) {
  return {a.y, b.y};
}
