#pragma once

// Everything that kernels include. A file in isa/ includes this first and only then turns its
// instructions on, so no inline function that other files share is compiled with them: the linker
// might keep that copy for all. Code after WEFT_TARGET_BEGIN must depend on the trait's type.

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <limits>
#include <span>
#include <type_traits>
#include <utility>

#include "backend/cpu/kernels.h"
#include "backend/cpu/packed_layout.h"
#include "base/arithmetic.h"
#include "base/float16.h"

#define WEFT_PRAGMA(...) _Pragma(#__VA_ARGS__)

#if defined(__clang__)
#define WEFT_TARGET_BEGIN(features) \
  WEFT_PRAGMA(clang attribute push(__attribute__((target(features))), apply_to = function))
#define WEFT_TARGET_END WEFT_PRAGMA(clang attribute pop)
#else
#define WEFT_TARGET_BEGIN(features) WEFT_PRAGMA(GCC push_options) WEFT_PRAGMA(GCC target(features))
#define WEFT_TARGET_END WEFT_PRAGMA(GCC pop_options)
#endif

// A tile's accumulators stay in registers only if every loop over them is unrolled. Under a
// sanitizer that would only multiply the compile time.
#if defined(__SANITIZE_ADDRESS__)
#define WEFT_UNROLL
#define WEFT_INLINE inline
#else
#define WEFT_UNROLL WEFT_PRAGMA(GCC unroll 32)
#define WEFT_INLINE [[gnu::always_inline]] inline
#endif

namespace weft::cpu {

// The compiler's vector types give arithmetic, shifts and comparisons on any target. A trait
// derives from this and adds the few operations that need particular instructions; see
// isa/portable.h, which defines what each of them means.
template <int Lanes>
struct Vectors {
  static_assert(Lanes <= kMaxLanes);
  static constexpr int kLanes = Lanes;
  static constexpr bool kSignedCodes = false;  // Whether dot_bytes takes them as signed.
  typedef float Floats __attribute__((vector_size(4 * Lanes)));
  typedef uint32_t Words __attribute__((vector_size(4 * Lanes)));
  typedef int32_t SignedWords __attribute__((vector_size(4 * Lanes)));
  typedef uint16_t Shorts __attribute__((vector_size(4 * Lanes)));
  typedef int16_t SignedShorts __attribute__((vector_size(4 * Lanes)));
  typedef uint16_t Halves __attribute__((vector_size(2 * Lanes)));
};

inline constexpr float kInfinity = std::numeric_limits<float>::infinity();
inline constexpr float kLog2e = 1.44269504f;

}  // namespace weft::cpu
