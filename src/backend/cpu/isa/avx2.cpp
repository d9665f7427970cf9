#if defined(__x86_64__)

#include <immintrin.h>

#include "backend/cpu/kernels/prelude.h"

WEFT_TARGET_BEGIN("avx2,fma,f16c")

#include "backend/cpu/kernels/make_kernels.h"

namespace weft::cpu {
namespace {

struct Avx2 : Vectors<8> {
  static constexpr int kQuantTileTokens = 4;
  static constexpr int kFloatTileTokens = 6;
  static constexpr bool kWideDot = false;
  static constexpr bool kBf16Dot = false;

  WEFT_INLINE static Floats fma(Floats a, Floats b, Floats c) { return _mm256_fmadd_ps(a, b, c); }

  WEFT_INLINE static Floats load_f16(const void* from) {
    return _mm256_cvtph_ps(_mm_loadu_si128(static_cast<const __m128i_u*>(from)));
  }

  WEFT_INLINE static Floats load_int8(const int8_t* from) {
    return _mm256_cvtepi32_ps(_mm256_cvtepi8_epi32(_mm_loadu_si64(from)));
  }

  WEFT_INLINE static Words shuffle_bytes(Words bytes, Words indices) {
    return Words(_mm256_shuffle_epi8(__m256i(bytes), __m256i(indices)));
  }

  WEFT_INLINE static Words dot_bytes(Words sums, Words codes, Words values) {
    return Words(Shorts(sums) + Shorts(_mm256_maddubs_epi16(__m256i(codes), __m256i(values))));
  }

  WEFT_INLINE static Words dot_shorts(Words a, Words b) {
    return Words(_mm256_madd_epi16(__m256i(a), __m256i(b)));
  }

  template <class Vector>
  WEFT_INLINE static void keep_in_register(Vector& value) {
    asm volatile("" : "+x"(value));
  }
};

}  // namespace

const Kernels& avx2_kernels() {
  static constexpr Kernels kKernels = make_kernels<Avx2>("avx2");
  return kKernels;
}

}  // namespace weft::cpu

WEFT_TARGET_END

#endif
