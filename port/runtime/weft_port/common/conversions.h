// CUDA's type casting intrinsics.
#pragma once

#include "rounding.h"

#define WEFT_PORT_BIT_CAST(name, From, To) \
  __device__ inline To name(From value) { return __builtin_bit_cast(To, value); }
WEFT_PORT_BIT_CAST(__float_as_int, float, int)
WEFT_PORT_BIT_CAST(__float_as_uint, float, unsigned)
WEFT_PORT_BIT_CAST(__int_as_float, int, float)
WEFT_PORT_BIT_CAST(__uint_as_float, unsigned, float)
WEFT_PORT_BIT_CAST(__double_as_longlong, double, long long)
WEFT_PORT_BIT_CAST(__longlong_as_double, long long, double)
#undef WEFT_PORT_BIT_CAST

__device__ inline int __double2hiint(double value) {
  return static_cast<int>(__double_as_longlong(value) >> 32);
}
__device__ inline int __double2loint(double value) {
  return static_cast<int>(__double_as_longlong(value));
}
__device__ inline double __hiloint2double(int high, int low) {
  return __longlong_as_double(static_cast<long long>(high) << 32 | static_cast<unsigned>(low));
}
__device__ inline double __int2double_rn(int value) { return value; }
__device__ inline double __uint2double_rn(unsigned value) { return value; }

#define WEFT_PORT_CONVERT_IN(name, mode, how, From, To) \
  __device__ inline To name(From value) { return weft_port::rounding::how<To, mode>(value); }
#define WEFT_PORT_CONVERT(...) WEFT_PORT_EACH_ROUNDING(WEFT_PORT_CONVERT_IN, __VA_ARGS__)
WEFT_PORT_CONVERT(__float2int, to_integer, float, int)
WEFT_PORT_CONVERT(__float2uint, to_integer, float, unsigned)
WEFT_PORT_CONVERT(__float2ll, to_integer, float, long long)
WEFT_PORT_CONVERT(__float2ull, to_integer, float, unsigned long long)
WEFT_PORT_CONVERT(__double2int, to_integer, double, int)
WEFT_PORT_CONVERT(__double2uint, to_integer, double, unsigned)
WEFT_PORT_CONVERT(__double2ll, to_integer, double, long long)
WEFT_PORT_CONVERT(__double2ull, to_integer, double, unsigned long long)
WEFT_PORT_CONVERT(__double2float, to_float, double, float)
WEFT_PORT_CONVERT(__int2float, to_float, int, float)
WEFT_PORT_CONVERT(__uint2float, to_float, unsigned, float)
WEFT_PORT_CONVERT(__ll2float, to_float, long long, float)
WEFT_PORT_CONVERT(__ull2float, to_float, unsigned long long, float)
WEFT_PORT_CONVERT(__ll2double, to_float, long long, double)
WEFT_PORT_CONVERT(__ull2double, to_float, unsigned long long, double)
#undef WEFT_PORT_CONVERT_IN
#undef WEFT_PORT_CONVERT
