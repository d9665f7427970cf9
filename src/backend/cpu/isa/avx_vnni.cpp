#if defined(__x86_64__)

#include <immintrin.h>

#include "backend/cpu/kernels/prelude.h"

WEFT_TARGET_BEGIN("avx2,fma,f16c,avxvnni")

#include "backend/cpu/isa/avx2_operations.h"
#include "backend/cpu/kernels/make_kernels.h"

namespace weft::cpu {
namespace {

struct AvxVnni : Avx2Operations<AvxVnni> {
  static constexpr int kQuantTileTokens = 6;
  static constexpr bool kWideDot = true;

  WEFT_INLINE static Words dot_bytes(Words sums, Words codes, Words values) {
    return Words(_mm256_dpbusd_avx_epi32(__m256i(sums), __m256i(codes), __m256i(values)));
  }
};

}  // namespace

const Kernels& avx2_kernels();

// Only its integer products differ from AVX2's.
const Kernels& avx_vnni_kernels() {
  static const Kernels kKernels = with_integer_kernels<AvxVnni>(avx2_kernels(), "avx_vnni");
  return kKernels;
}

}  // namespace weft::cpu

WEFT_TARGET_END

#endif
