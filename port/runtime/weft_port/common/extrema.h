// CUDA's intrinsics for dynamic programming: the least or greatest of words, or of their halves.
#pragma once

#include "integer.h"
#include "math.h"

#define WEFT_PORT_EXTREMUM(T, pick, add, of_three, with_sum)                           \
  __host__ __device__ inline T of_three(T a, T b, T c) { return pick(pick(a, b), c); } \
  __host__ __device__ inline T with_sum(T a, T b, T c) { return pick(static_cast<T>(add), c); }

// A result below zero becomes zero.
#define WEFT_PORT_RELU(T, pick, greatest, of_two, of_three, with_sum)                      \
  __host__ __device__ inline T of_two##_relu(T a, T b) { return greatest(pick(a, b), 0); } \
  __host__ __device__ inline T of_three##_relu(T a, T b, T c) {                            \
    return greatest(of_three(a, b, c), 0);                                                 \
  }                                                                                        \
  __host__ __device__ inline T with_sum##_relu(T a, T b, T c) {                            \
    return greatest(with_sum(a, b, c), 0);                                                 \
  }

// These also tell whether the first operand is the result.
#define WEFT_PORT_TELLING(T, pick, name)                        \
  __host__ __device__ inline T name(T a, T b, bool* is_first) { \
    *is_first = pick(a, b) == a;                                \
    return pick(a, b);                                          \
  }
#define WEFT_PORT_TELLING_HALVES(pick, name)                                            \
  __host__ __device__ inline unsigned name(unsigned a, unsigned b, bool* high_is_first, \
                                           bool* low_is_first) {                        \
    const unsigned result = pick(a, b);                                                 \
    *high_is_first = (result ^ a) >> 16 == 0;                                           \
    *low_is_first = (result ^ a) << 16 == 0;                                            \
    return result;                                                                      \
  }

WEFT_PORT_EXTREMUM(int, max, 0u + a + b, __vimax3_s32, __viaddmax_s32)
WEFT_PORT_EXTREMUM(unsigned, max, a + b, __vimax3_u32, __viaddmax_u32)
WEFT_PORT_EXTREMUM(unsigned, __vmaxs2, __vadd2(a, b), __vimax3_s16x2, __viaddmax_s16x2)
WEFT_PORT_EXTREMUM(unsigned, __vmaxu2, __vadd2(a, b), __vimax3_u16x2, __viaddmax_u16x2)
WEFT_PORT_RELU(int, max, max, __vimax_s32, __vimax3_s32, __viaddmax_s32)
WEFT_PORT_RELU(unsigned, __vmaxs2, __vmaxs2, __vimax_s16x2, __vimax3_s16x2, __viaddmax_s16x2)
WEFT_PORT_TELLING(int, max, __vibmax_s32)
WEFT_PORT_TELLING(unsigned, max, __vibmax_u32)
WEFT_PORT_TELLING_HALVES(__vmaxs2, __vibmax_s16x2)
WEFT_PORT_TELLING_HALVES(__vmaxu2, __vibmax_u16x2)

WEFT_PORT_EXTREMUM(int, min, 0u + a + b, __vimin3_s32, __viaddmin_s32)
WEFT_PORT_EXTREMUM(unsigned, min, a + b, __vimin3_u32, __viaddmin_u32)
WEFT_PORT_EXTREMUM(unsigned, __vmins2, __vadd2(a, b), __vimin3_s16x2, __viaddmin_s16x2)
WEFT_PORT_EXTREMUM(unsigned, __vminu2, __vadd2(a, b), __vimin3_u16x2, __viaddmin_u16x2)
WEFT_PORT_RELU(int, min, max, __vimin_s32, __vimin3_s32, __viaddmin_s32)
WEFT_PORT_RELU(unsigned, __vmins2, __vmaxs2, __vimin_s16x2, __vimin3_s16x2, __viaddmin_s16x2)
WEFT_PORT_TELLING(int, min, __vibmin_s32)
WEFT_PORT_TELLING(unsigned, min, __vibmin_u32)
WEFT_PORT_TELLING_HALVES(__vmins2, __vibmin_s16x2)
WEFT_PORT_TELLING_HALVES(__vminu2, __vibmin_u16x2)

#undef WEFT_PORT_EXTREMUM
#undef WEFT_PORT_RELU
#undef WEFT_PORT_TELLING
#undef WEFT_PORT_TELLING_HALVES
