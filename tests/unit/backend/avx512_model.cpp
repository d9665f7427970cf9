#include "unit/backend/avx512_model.h"

#include "backend/cpu/kernels/prelude.h"

// Unrolled tiles of emulated 512-bit vectors would take minutes to compile.
#undef WEFT_UNROLL
#undef WEFT_INLINE
#define WEFT_UNROLL
#define WEFT_INLINE inline

#include "backend/cpu/isa/avx512_shape.h"
#include "backend/cpu/isa/portable.h"
#include "backend/cpu/kernels/make_kernels.h"

namespace weft::cpu {
namespace {

float flush(float value) { return std::abs(value) < 0x1p-126f ? 0 : value; }

// A product of two bf16 is exact in f32, so this rounds once, as a fused multiply-add does.
float add_product(float sum, uint16_t a, uint16_t b) {
  return flush(flush(sum) + flush(bf16_to_float(a)) * flush(bf16_to_float(b)));
}

struct Avx512Model : Avx512Shape<Portable<16>> {
  // vdpbf16ps: the high pair and then the low one, with subnormals taken and given as zero.
  [[gnu::noinline]] static Floats dot_bf16(Floats sums, Words a, Words b) {
    for (int lane = 0; lane < kLanes; ++lane) {
      const float high = add_product(sums[lane], a[lane] >> 16, b[lane] >> 16);
      sums[lane] = add_product(high, a[lane] & 0xffff, b[lane] & 0xffff);
    }
    return sums;
  }
};

}  // namespace

const Kernels& avx512_model_kernels() {
  static constexpr Kernels kKernels = make_kernels<Avx512Model>("avx512_model");
  return kKernels;
}

}  // namespace weft::cpu
