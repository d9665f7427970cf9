#pragma once

// CUDA's vector types, with its alignment.
// NOLINTBEGIN(readability-identifier-naming,bugprone-macro-parentheses)
#define WEFT_VECTORS(name, T)                                                   \
  struct alignas(2 * sizeof(T)) name##2 { T x, y; };                            \
  struct name##3 { T x, y, z; };                                                \
  struct alignas(sizeof(T) > 4 ? 16 : 4 * sizeof(T)) name##4 { T x, y, z, w; }; \
  inline name##2 make_##name##2(T x, T y) { return {x, y}; }                    \
  inline name##3 make_##name##3(T x, T y, T z) { return {x, y, z}; }            \
  inline name##4 make_##name##4(T x, T y, T z, T w) { return {x, y, z, w}; }

WEFT_VECTORS(char, signed char)
WEFT_VECTORS(uchar, unsigned char)
WEFT_VECTORS(short, short)
WEFT_VECTORS(ushort, unsigned short)
WEFT_VECTORS(int, int)
WEFT_VECTORS(uint, unsigned)
WEFT_VECTORS(longlong, long long)
WEFT_VECTORS(ulonglong, unsigned long long)
WEFT_VECTORS(float, float)
WEFT_VECTORS(double, double)
#undef WEFT_VECTORS
// NOLINTEND(readability-identifier-naming,bugprone-macro-parentheses)
