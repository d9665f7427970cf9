#if defined(__x86_64__)

#include <immintrin.h>

#include "backend/cpu/kernels/prelude.h"

WEFT_TARGET_BEGIN("avx2,fma,f16c")

#include "backend/cpu/isa/avx2_operations.h"
#include "backend/cpu/kernels/make_kernels.h"

namespace weft::cpu {
namespace {

struct Avx2 : Avx2Operations<Avx2> {
  static constexpr int kQuantTileTokens = 4;
  static constexpr bool kWideDot = false;

  WEFT_INLINE static Words dot_bytes(Words sums, Words codes, Words values) {
    return Words(Shorts(sums) + Shorts(_mm256_maddubs_epi16(__m256i(codes), __m256i(values))));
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
