// CUDA's integer intrinsics.
#pragma once

#include <cstdint>

#include "vector_types.h"

__device__ inline int __popc(unsigned x) { return __builtin_popcount(x); }
__device__ inline int __popcll(unsigned long long x) { return __builtin_popcountll(x); }
__device__ inline int __clz(int x) { return x == 0 ? 32 : __builtin_clz(x); }
__device__ inline int __clzll(long long x) { return x == 0 ? 64 : __builtin_clzll(x); }
__device__ inline int __ffs(int x) { return x == 0 ? 0 : __builtin_ctz(x) + 1; }
__device__ inline int __ffsll(long long x) { return x == 0 ? 0 : __builtin_ctzll(x) + 1; }
__device__ inline unsigned __brev(unsigned x) { return __builtin_bitreverse32(x); }
__device__ inline unsigned long long __brevll(unsigned long long x) {
  return __builtin_bitreverse64(x);
}

// The position of the offset-th set bit, counted from `base`, which is included.
__device__ inline unsigned __fns(unsigned mask, unsigned base, int offset) {
  if (offset == 0) return base < 32 && (mask >> base & 1) ? base : ~0u;
  const int step = offset > 0 ? 1 : -1;
  for (unsigned at = base; at < 32; at += step) {
    if ((mask >> at & 1) && (offset -= step) == 0) return at;
  }
  return ~0u;
}

__device__ inline unsigned __byte_perm(unsigned low, unsigned high, unsigned selector) {
  const uint64_t bytes = uint64_t{high} << 32 | low;
  unsigned result = 0;
  for (int i = 0; i < 4; ++i) result |= (bytes >> 8 * (selector >> 4 * i & 7) & 0xff) << 8 * i;
  return result;
}

__device__ inline unsigned __funnelshift_lc(unsigned low, unsigned high, unsigned shift) {
  return (uint64_t{high} << 32 | low) << (shift < 32 ? shift : 32) >> 32;
}
__device__ inline unsigned __funnelshift_rc(unsigned low, unsigned high, unsigned shift) {
  return static_cast<unsigned>((uint64_t{high} << 32 | low) >> (shift < 32 ? shift : 32));
}
__device__ inline unsigned __funnelshift_l(unsigned low, unsigned high, unsigned shift) {
  return __funnelshift_lc(low, high, shift & 31);
}
__device__ inline unsigned __funnelshift_r(unsigned low, unsigned high, unsigned shift) {
  return __funnelshift_rc(low, high, shift & 31);
}

__device__ inline unsigned __umul24(unsigned a, unsigned b) {
  return (a & 0xffffff) * (b & 0xffffff);
}
__device__ inline int __mul24(int a, int b) {
  return static_cast<int>(static_cast<unsigned>(a << 8 >> 8) * static_cast<unsigned>(b << 8 >> 8));
}
__device__ inline int __mulhi(int a, int b) { return static_cast<int>(int64_t{a} * b >> 32); }
__device__ inline unsigned __umulhi(unsigned a, unsigned b) { return uint64_t{a} * b >> 32; }

// SYCL has no 128-bit integer.
__device__ inline unsigned long long __umul64hi(unsigned long long a, unsigned long long b) {
  constexpr uint64_t kLow = 0xffffffff;
  const uint64_t middle = (a >> 32) * (b & kLow) + ((a & kLow) * (b & kLow) >> 32);
  const uint64_t other_middle = (a & kLow) * (b >> 32) + (middle & kLow);
  return (a >> 32) * (b >> 32) + (middle >> 32) + (other_middle >> 32);
}
__device__ inline long long __mul64hi(long long a, long long b) {
  return static_cast<long long>(__umul64hi(a, b) - (a < 0 ? b : 0) - (b < 0 ? a : 0));
}

__device__ inline int __hadd(int a, int b) { return (a & b) + ((a ^ b) >> 1); }
__device__ inline int __rhadd(int a, int b) { return (a | b) - ((a ^ b) >> 1); }
__device__ inline unsigned __uhadd(unsigned a, unsigned b) { return (a & b) + ((a ^ b) >> 1); }
__device__ inline unsigned __urhadd(unsigned a, unsigned b) { return (a | b) - ((a ^ b) >> 1); }
__device__ inline unsigned __usad(unsigned a, unsigned b, unsigned c) {
  return (a > b ? a - b : b - a) + c;
}
__device__ inline unsigned __sad(int a, int b, unsigned c) {
  return __usad(a ^ 0x80000000, b ^ 0x80000000, c);
}

namespace weft_port::detail {

// The i-th `Part` of a word.
template <class Part>
__host__ __device__ int part_of(unsigned word, int i) {
  return static_cast<Part>(word >> 8 * sizeof(Part) * i);
}

template <class Part>
__host__ __device__ int saturated(int value) {
  constexpr int kBits = 8 * sizeof(Part);
  constexpr int kLeast = std::is_signed_v<Part> ? -(1 << (kBits - 1)) : 0;
  constexpr int kMost = kLeast + (1 << kBits) - 1;
  return value < kLeast ? kLeast : (value > kMost ? kMost : value);
}

template <class Part, class Operation>
__host__ __device__ unsigned each_part(unsigned a, unsigned b, const Operation& operation) {
  unsigned result = 0;
  for (int i = 0; i < 4 / int{sizeof(Part)}; ++i) {
    const int value = operation(part_of<Part>(a, i), part_of<Part>(b, i));
    result |= unsigned{static_cast<std::make_unsigned_t<Part>>(value)} << 8 * sizeof(Part) * i;
  }
  return result;
}

template <class PartOfA, class PartOfB>
__device__ unsigned dot(unsigned a, unsigned b, unsigned sum) {
  for (int i = 0; i < 4 / int{sizeof(PartOfA)}; ++i) {
    sum += part_of<PartOfA>(a, i) * part_of<PartOfB>(b, i);
  }
  return sum;
}

}  // namespace weft_port::detail

#define WEFT_PORT_DOT(name, T, A, B, PartOfA, PartOfB, shift)                            \
  __device__ inline T name(A a, B b, T c) {                                              \
    return weft_port::detail::dot<PartOfA, PartOfB>(                                     \
        __builtin_bit_cast(unsigned, a), __builtin_bit_cast(unsigned, b) >> (shift), c); \
  }
#define WEFT_PORT_DOTS(T, Shorts, Bytes, Short, Byte)        \
  WEFT_PORT_DOT(__dp4a, T, T, T, Byte, Byte, 0)              \
  WEFT_PORT_DOT(__dp4a, T, Bytes, Bytes, Byte, Byte, 0)      \
  WEFT_PORT_DOT(__dp2a_lo, T, T, T, Short, Byte, 0)          \
  WEFT_PORT_DOT(__dp2a_lo, T, Shorts, Bytes, Short, Byte, 0) \
  WEFT_PORT_DOT(__dp2a_hi, T, T, T, Short, Byte, 16)         \
  WEFT_PORT_DOT(__dp2a_hi, T, Shorts, Bytes, Short, Byte, 16)
WEFT_PORT_DOTS(int, short2, char4, int16_t, int8_t)
WEFT_PORT_DOTS(unsigned, ushort2, uchar4, uint16_t, uint8_t)
#undef WEFT_PORT_DOT
#undef WEFT_PORT_DOTS

// The functions on two 16-bit or four 8-bit parts of a word. `value` is one part of the result.
#define WEFT_PORT_ON_PARTS(name, Type, value, ...)                                              \
  __host__ __device__ inline unsigned name(unsigned first __VA_OPT__(, unsigned) __VA_ARGS__) { \
    using Part = Type;                                                                          \
    return weft_port::detail::each_part<Part>(                                                  \
        first, __VA_ARGS__ + 0, [](int a, [[maybe_unused]] int b) -> int { return value; });    \
  }
#define WEFT_PORT_SIGNED(name, ...)                 \
  WEFT_PORT_ON_PARTS(name##2, int16_t, __VA_ARGS__) \
  WEFT_PORT_ON_PARTS(name##4, int8_t, __VA_ARGS__)
#define WEFT_PORT_UNSIGNED(name, ...)                \
  WEFT_PORT_ON_PARTS(name##2, uint16_t, __VA_ARGS__) \
  WEFT_PORT_ON_PARTS(name##4, uint8_t, __VA_ARGS__)

WEFT_PORT_SIGNED(__vabs, a < 0 ? -a : a)
WEFT_PORT_SIGNED(__vabsss, weft_port::detail::saturated<Part>(a < 0 ? -a : a))
WEFT_PORT_SIGNED(__vneg, -a)
WEFT_PORT_SIGNED(__vnegss, weft_port::detail::saturated<Part>(-a))
WEFT_PORT_SIGNED(__vadd, a + b, second)
WEFT_PORT_SIGNED(__vsub, a - b, second)
WEFT_PORT_SIGNED(__vaddss, weft_port::detail::saturated<Part>(a + b), second)
WEFT_PORT_SIGNED(__vsubss, weft_port::detail::saturated<Part>(a - b), second)
WEFT_PORT_UNSIGNED(__vaddus, weft_port::detail::saturated<Part>(a + b), second)
WEFT_PORT_UNSIGNED(__vsubus, weft_port::detail::saturated<Part>(a - b), second)
WEFT_PORT_UNSIGNED(__vhaddu, (a + b) >> 1, second)
WEFT_PORT_SIGNED(__vcmpeq, -(a == b), second)
WEFT_PORT_SIGNED(__vcmpne, -(a != b), second)
WEFT_PORT_SIGNED(__vseteq, a == b, second)
WEFT_PORT_SIGNED(__vsetne, a != b, second)
#define WEFT_PORT_BOTH(signed_name, unsigned_name, value) \
  WEFT_PORT_SIGNED(signed_name, value, second)            \
  WEFT_PORT_UNSIGNED(unsigned_name, value, second)
WEFT_PORT_BOTH(__vabsdiffs, __vabsdiffu, a < b ? b - a : a - b)
WEFT_PORT_BOTH(__vavgs, __vavgu, (a + b + (a + b >= 0)) >> 1)
WEFT_PORT_BOTH(__vmaxs, __vmaxu, a < b ? b : a)
WEFT_PORT_BOTH(__vmins, __vminu, a < b ? a : b)
WEFT_PORT_BOTH(__vcmpges, __vcmpgeu, -(a >= b))
WEFT_PORT_BOTH(__vcmpgts, __vcmpgtu, -(a > b))
WEFT_PORT_BOTH(__vcmples, __vcmpleu, -(a <= b))
WEFT_PORT_BOTH(__vcmplts, __vcmpltu, -(a < b))
WEFT_PORT_BOTH(__vsetges, __vsetgeu, a >= b)
WEFT_PORT_BOTH(__vsetgts, __vsetgtu, a > b)
WEFT_PORT_BOTH(__vsetles, __vsetleu, a <= b)
WEFT_PORT_BOTH(__vsetlts, __vsetltu, a < b)

#undef WEFT_PORT_ON_PARTS
#undef WEFT_PORT_SIGNED
#undef WEFT_PORT_UNSIGNED
#undef WEFT_PORT_BOTH

__device__ inline unsigned __vsads2(unsigned a, unsigned b) {
  return __dp2a_lo(__vabsdiffs2(a, b), 0x0101u, 0u);
}
__device__ inline unsigned __vsadu2(unsigned a, unsigned b) {
  return __dp2a_lo(__vabsdiffu2(a, b), 0x0101u, 0u);
}
__device__ inline unsigned __vsads4(unsigned a, unsigned b) {
  return __dp4a(__vabsdiffs4(a, b), 0x01010101u, 0u);
}
__device__ inline unsigned __vsadu4(unsigned a, unsigned b) {
  return __dp4a(__vabsdiffu4(a, b), 0x01010101u, 0u);
}
