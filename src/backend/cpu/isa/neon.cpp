#if defined(__aarch64__)

#include <arm_neon.h>

#include "backend/cpu/kernels/prelude.h"

WEFT_TARGET_BEGIN("arch=armv8.2-a+dotprod")

#include "backend/cpu/kernels/make_kernels.h"

namespace weft::cpu {
namespace {

struct Neon : Vectors<4> {
  static constexpr int kQuantTileTokens = 6;
  static constexpr int kFloatTileTokens = 8;
  static constexpr bool kWideDot = true;
  static constexpr bool kSignedCodes = true;
  static constexpr bool kBf16Dot = false;

  WEFT_INLINE static Floats fma(Floats a, Floats b, Floats c) { return vfmaq_f32(c, a, b); }

  WEFT_INLINE static Floats load_f16(const void* from) {
    return vcvt_f32_f16(vreinterpret_f16_u8(vld1_u8(static_cast<const uint8_t*>(from))));
  }

  WEFT_INLINE static Floats load_int8(const int8_t* from) {
    uint32_t four;
    std::memcpy(&four, from, sizeof four);
    return vcvtq_f32_s32(vmovl_s16(vget_low_s16(vmovl_s8(vcreate_s8(four)))));
  }

  WEFT_INLINE static void store_low_bytes(void* to, const Words (&whole)[8]) {
    const auto halves = [&](int i) {
      return uint8x16_t(vuzp1q_u16(uint16x8_t(whole[i]), uint16x8_t(whole[i + 1])));
    };
    vst1q_u8(static_cast<uint8_t*>(to), vuzp1q_u8(halves(0), halves(2)));
    vst1q_u8(static_cast<uint8_t*>(to) + 16, vuzp1q_u8(halves(4), halves(6)));
  }

  WEFT_INLINE static Words shuffle_bytes(Words bytes, Words indices) {
    return Words(vqtbl1q_u8(uint8x16_t(bytes), uint8x16_t(indices)));
  }

  WEFT_INLINE static Words dot_bytes(Words sums, Words codes, Words values) {
    return Words(vdotq_s32(int32x4_t(sums), int8x16_t(codes), int8x16_t(values)));
  }

  WEFT_INLINE static Words dot_shorts(Words a, Words b) {
    const auto x = int16x8_t(a);
    const auto y = int16x8_t(b);
    return Words(vpaddq_s32(vmull_s16(vget_low_s16(x), vget_low_s16(y)), vmull_high_s16(x, y)));
  }

  template <class Vector>
  WEFT_INLINE static void keep_in_register(Vector& value) {
    asm volatile("" : "+w"(value));
  }
};

}  // namespace

const Kernels& neon_kernels() {
  static constexpr Kernels kKernels = make_kernels<Neon>("neon");
  return kKernels;
}

}  // namespace weft::cpu

WEFT_TARGET_END

#endif
