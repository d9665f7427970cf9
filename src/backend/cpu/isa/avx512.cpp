#if defined(__x86_64__)

#include <immintrin.h>

#include "backend/cpu/kernels/prelude.h"

WEFT_TARGET_BEGIN("avx2,fma,f16c,avx512f,avx512bw,avx512dq,avx512vl,avx512vnni,avx512bf16")

#include "backend/cpu/isa/avx512_shape.h"
#include "backend/cpu/kernels/make_kernels.h"

namespace weft::cpu {
namespace {

struct Avx512 : Avx512Shape<Vectors<16>> {
  WEFT_INLINE static Floats fma(Floats a, Floats b, Floats c) { return _mm512_fmadd_ps(a, b, c); }

  WEFT_INLINE static Floats load_f16(const void* from) {
    // The masked form, because GCC 12 warns about its own header in the plain one.
    return _mm512_maskz_cvtph_ps(0xffff, _mm256_loadu_si256(static_cast<const __m256i_u*>(from)));
  }

  WEFT_INLINE static Floats load_int8(const int8_t* from) {
    const __m128i bytes = _mm_loadu_si128(reinterpret_cast<const __m128i_u*>(from));
    return __builtin_convertvector(SignedWords(_mm512_maskz_cvtepi8_epi32(0xffff, bytes)), Floats);
  }

  WEFT_INLINE static void store_low_bytes(void* to, const Words (&whole)[2]) {
    auto* halves = static_cast<__m128i_u*>(to);
    _mm_storeu_si128(halves, _mm512_maskz_cvtepi32_epi8(0xffff, __m512i(whole[0])));
    _mm_storeu_si128(halves + 1, _mm512_maskz_cvtepi32_epi8(0xffff, __m512i(whole[1])));
  }

  WEFT_INLINE static Words shuffle_bytes(Words bytes, Words indices) {
    return Words(_mm512_shuffle_epi8(__m512i(bytes), __m512i(indices)));
  }

  WEFT_INLINE static Words dot_bytes(Words sums, Words codes, Words values) {
    return Words(_mm512_dpbusd_epi32(__m512i(sums), __m512i(codes), __m512i(values)));
  }

  WEFT_INLINE static Words dot_shorts(Words a, Words b) {
    return Words(_mm512_madd_epi16(__m512i(a), __m512i(b)));
  }

  // Adds the two products of bf16 halves to each lane.
  WEFT_INLINE static Floats dot_bf16(Floats sums, Words a, Words b) {
    return _mm512_dpbf16_ps(sums, __m512bh(a), __m512bh(b));
  }

  template <class Vector>
  WEFT_INLINE static void keep_in_register(Vector& value) {
    asm volatile("" : "+v"(value));
  }
};

}  // namespace

const Kernels& avx512_kernels() {
  static constexpr Kernels kKernels = make_kernels<Avx512>("avx512");
  return kKernels;
}

}  // namespace weft::cpu

WEFT_TARGET_END

#endif
