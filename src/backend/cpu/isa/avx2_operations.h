#pragma once

#include "backend/cpu/kernels/prelude.h"

namespace weft::cpu {

// What the two traits of 256 bits share. `Trait` gives each of them its own copy.
template <class Trait>
struct Avx2Operations : Vectors<8> {  // NOLINT(bugprone-crtp-constructor-accessibility)
  static constexpr int kFloatTileTokens = 6;
  static constexpr bool kBf16Dot = false;

  WEFT_INLINE static Floats fma(Floats a, Floats b, Floats c) { return _mm256_fmadd_ps(a, b, c); }

  WEFT_INLINE static Floats load_f16(const void* from) {
    return _mm256_cvtph_ps(_mm_loadu_si128(static_cast<const __m128i_u*>(from)));
  }

  WEFT_INLINE static Floats load_int8(const int8_t* from) {
    return _mm256_cvtepi32_ps(_mm256_cvtepi8_epi32(_mm_loadu_si64(from)));
  }

  WEFT_INLINE static void store_low_bytes(void* to, const Words (&whole)[4]) {
    const __m256i quads =
        _mm256_packs_epi16(_mm256_packs_epi32(__m256i(whole[0]), __m256i(whole[1])),
                           _mm256_packs_epi32(__m256i(whole[2]), __m256i(whole[3])));
    const __m256i order = _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7);
    _mm256_storeu_si256(static_cast<__m256i_u*>(to), _mm256_permutevar8x32_epi32(quads, order));
  }

  WEFT_INLINE static Words shuffle_bytes(Words bytes, Words indices) {
    return Words(_mm256_shuffle_epi8(__m256i(bytes), __m256i(indices)));
  }

  WEFT_INLINE static Words dot_shorts(Words a, Words b) {
    return Words(_mm256_madd_epi16(__m256i(a), __m256i(b)));
  }

  template <class Vector>
  WEFT_INLINE static void keep_in_register(Vector& value) {
    asm volatile("" : "+x"(value));
  }
};

}  // namespace weft::cpu
