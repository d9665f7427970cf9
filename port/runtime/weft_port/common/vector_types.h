// CUDA's vector types: plain structs with its sizes and alignments, and no operators, since
// programs bring their own.
#pragma once

#include <type_traits>

#define WEFT_PORT_VECTOR4(name, T, alignment) \
  struct alignas(alignment) name {            \
    T x, y, z, w;                             \
  };                                          \
  __host__ __device__ constexpr name make_##name(T x, T y, T z, T w) { return {x, y, z, w}; }

#define WEFT_PORT_VECTORS(name, T)                                                          \
  struct name##1 { T x; };                                                                  \
  struct alignas(2 * sizeof(T)) name##2 { T x, y; };                                        \
  struct name##3 { T x, y, z; };                                                            \
  struct alignas(sizeof(T) < 4 ? 4 * sizeof(T) : 16) name##4 { T x, y, z, w; };             \
  __host__ __device__ constexpr name##1 make_##name##1(T x) { return {x}; }                 \
  __host__ __device__ constexpr name##2 make_##name##2(T x, T y) { return {x, y}; }         \
  __host__ __device__ constexpr name##3 make_##name##3(T x, T y, T z) { return {x, y, z}; } \
  __host__ __device__ constexpr name##4 make_##name##4(T x, T y, T z, T w) { return {x, y, z, w}; }

#define WEFT_PORT_WIDE_VECTORS(name, T) \
  WEFT_PORT_VECTORS(name, T)            \
  WEFT_PORT_VECTOR4(name##4_16a, T, 16) \
  WEFT_PORT_VECTOR4(name##4_32a, T, 32)

WEFT_PORT_VECTORS(char, signed char)
WEFT_PORT_VECTORS(uchar, unsigned char)
WEFT_PORT_VECTORS(short, short)
WEFT_PORT_VECTORS(ushort, unsigned short)
WEFT_PORT_VECTORS(int, int)
WEFT_PORT_VECTORS(uint, unsigned)
WEFT_PORT_VECTORS(float, float)
WEFT_PORT_WIDE_VECTORS(long, long)
WEFT_PORT_WIDE_VECTORS(ulong, unsigned long)
WEFT_PORT_WIDE_VECTORS(longlong, long long)
WEFT_PORT_WIDE_VECTORS(ulonglong, unsigned long long)
WEFT_PORT_WIDE_VECTORS(double, double)

#undef WEFT_PORT_VECTOR4
#undef WEFT_PORT_VECTORS
#undef WEFT_PORT_WIDE_VECTORS

struct dim3 {
  __host__ __device__ constexpr dim3(unsigned x = 1, unsigned y = 1, unsigned z = 1)
      : x(x), y(y), z(z) {}
  __host__ __device__ constexpr dim3(uint3 v) : x(v.x), y(v.y), z(v.z) {}
  __host__ __device__ constexpr operator uint3() const { return {x, y, z}; }

#ifdef __HIP__
  // What a launch takes; see hip/api.h.
  template <class T>
    requires std::is_same_v<T, struct hipDim3>
  constexpr operator T() const {
    return {x, y, z};
  }
#endif

  unsigned x, y, z;
};
