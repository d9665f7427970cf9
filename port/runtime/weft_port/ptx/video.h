// The video instructions. A second template argument holds what is written around the operands:
// "h1,-b0,b2" for `d.h1, -a.b0, b.b2`.
#pragma once

#include "bits.h"
#include "compare.h"

namespace weft_port::ptx {

struct Selector {
  bool is_negated = false;
  int bits = 32;        // 8 for .b, and 16 for .h.
  uint32_t digits = 0;  // One in every four bits.
  uint32_t named = 0;   // A bit for each digit's value.
};

struct Selectors {
  constexpr Selectors(const char* text) {
    for (int operand = 0; *text != 0; ++text) {
      Selector& selector = of[operand];
      if (*text == ',') {
        ++operand;
      } else if (*text == '-') {
        selector.is_negated = true;
      } else if (*text == 'b' || *text == 'h') {
        selector.bits = *text == 'b' ? 8 : 16;
      } else {
        selector.digits = selector.digits << 4 | (*text - '0');
        selector.named |= 1 << (*text - '0');
      }
    }
  }
  Selector of[4];
};

enum class Video { Add, Subtract, Average, Distance, Least, Greatest, Left, Right, Compare };

// The type of operand 0, 1 or 2. A comparison names none for its result.
constexpr Type video_type(Form form, Video op, int operand, int bits) {
  if (op != Video::Compare) return with_bits(form.types[operand], bits);
  return with_bits(operand == 0 ? kU32 : form.types[operand - 1], bits);
}

template <Form F, Video Op>
__device__ int64_t operate(int64_t a, int64_t b) {
  if constexpr (Op == Video::Add) return a + b;
  if constexpr (Op == Video::Subtract) return a - b;
  if constexpr (Op == Video::Average) return (a + b + (a + b >= 0)) >> 1;
  if constexpr (Op == Video::Distance) return a < b ? b - a : a - b;
  if constexpr (Op == Video::Least) return a < b ? a : b;
  if constexpr (Op == Video::Greatest) return a < b ? b : a;
  // The intermediate result has 34 bits.
  if constexpr (Op == Video::Left) return read<with_bits(kS32, 34)>(bits(a) << count_of<F>(b));
  if constexpr (Op == Video::Right) return a >> count_of<F>(b);
  if constexpr (Op == Video::Compare) return relates<F>(a, b);
}

template <Form F, Selectors S, Video Op, int Operand>
__device__ int64_t read_part(Reg source) {
  constexpr int kIndex = S.of[Operand].digits;
  return read<video_type(F, Op, Operand, S.of[Operand].bits)>(source, kIndex);
}

__device__ inline uint32_t merge(uint64_t whole, uint64_t part, int width, int index) {
  const uint64_t mask = ones(width) << (index * width);
  return (whole & ~mask) | (part << (index * width) & mask);
}

template <Form F, Selectors S, Video Op>
__device__ uint32_t scalar_video(Reg a, Reg b, Reg c) {
  constexpr Type kTo = video_type(F, Op, 0, S.of[0].bits);
  constexpr int kIndex = S.of[0].digits;
  int64_t value = operate<F, Op>(read_part<F, S, Op, 1>(a), read_part<F, S, Op, 2>(b));
  if constexpr (F.has("sat")) value = saturate<kTo>(value);
  if constexpr (F.has("add")) return value + c.word;
  if constexpr (F.has("min")) return operate<F, Video::Least>(value, read<kTo>(c));
  if constexpr (F.has("max")) return operate<F, Video::Greatest>(value, read<kTo>(c));
  return merge(c.word, value, bits_of(kTo), kIndex);
}

template <Form F, Selectors S, Video Op, int Lanes>
__device__ uint32_t simd_video(Reg a, Reg b, Reg c) {
  constexpr int kBits = 32 / Lanes;
  constexpr uint32_t kWritten = S.of[0].named != 0 ? S.of[0].named : 15;
  constexpr uint32_t kFirst = S.of[1].named != 0 ? S.of[1].digits : 0x3210;
  constexpr uint32_t kSecond = S.of[2].named != 0 ? S.of[2].digits : Lanes == 2 ? 0x32 : 0x7654;
  constexpr bool kAccumulates = F.has("add");
  const uint64_t both = b.word << 32 | read<kU32>(a);
  uint32_t result = read<kU32>(c);
  repeat<Lanes>([&](int lane) {
    if ((kWritten >> lane & 1) == 0) return;
    int64_t value =
        operate<F, Op>(read<video_type(F, Op, 1, kBits)>(both, kFirst >> (4 * lane) & 15),
                       read<video_type(F, Op, 2, kBits)>(both, kSecond >> (4 * lane) & 15));
    if constexpr (F.has("sat")) value = saturate<video_type(F, Op, 0, kBits)>(value);
    result = kAccumulates ? result + value : merge(result, value, kBits, lane);
  });
  return result;
}

#define WEFT_PTX_SCALAR(name, op)                     \
  template <Form F, Selectors S = "">                 \
  __device__ uint32_t name(Reg a, Reg b, Reg c = 0) { \
    return scalar_video<F, S, Video::op>(a, b, c);    \
  }
#define WEFT_PTX_SIMD(name, op, lanes)                   \
  template <Form F, Selectors S = "">                    \
  __device__ uint32_t name##lanes(Reg a, Reg b, Reg c) { \
    return simd_video<F, S, Video::op, lanes>(a, b, c);  \
  }
#define WEFT_PTX_VIDEO(name, op) \
  WEFT_PTX_SCALAR(name, op) WEFT_PTX_SIMD(name, op, 2) WEFT_PTX_SIMD(name, op, 4)
WEFT_PTX_VIDEO(vadd, Add)
WEFT_PTX_VIDEO(vsub, Subtract)
WEFT_PTX_VIDEO(vabsdiff, Distance)
WEFT_PTX_VIDEO(vmin, Least)
WEFT_PTX_VIDEO(vmax, Greatest)
WEFT_PTX_VIDEO(vset, Compare)
WEFT_PTX_SCALAR(vshl, Left)
WEFT_PTX_SCALAR(vshr, Right)
WEFT_PTX_SIMD(vavrg, Average, 2)
WEFT_PTX_SIMD(vavrg, Average, 4)
#undef WEFT_PTX_VIDEO
#undef WEFT_PTX_SIMD
#undef WEFT_PTX_SCALAR

template <Form F, Selectors S = "">
__device__ uint32_t vmad(Reg a, Reg b, Reg c) {
  constexpr bool kNegatesProduct = S.of[1].is_negated != S.of[2].is_negated;
  constexpr bool kNegatesAddend = S.of[3].is_negated;
  constexpr bool kHasSign =
      is_signed(F.types[1]) || is_signed(F.types[2]) || kNegatesProduct || kNegatesAddend;
  constexpr Type kTo = kHasSign ? kS32 : kU32;
  constexpr int kShift = F.has("shr7") ? 7 : F.has("shr15") ? 15 : 0;
  constexpr int kPlusOne = F.has("po");
  const int64_t x = read_part<F, S, Video::Add, 1>(a);
  const int64_t y = read_part<F, S, Video::Add, 2>(b);
  const int64_t addend = read<kTo>(c);
  const Wide size{0, bits(x < 0 ? -x : x) * bits(y < 0 ? -y : y)};
  const Wide total = (((x < 0) != (y < 0)) != kNegatesProduct ? -size : size) +
                     Wide::of((kNegatesAddend ? -addend : addend) + kPlusOne);
  const auto low = static_cast<int64_t>(total.low);
  if constexpr (F.has("sat")) {
    if (total.high != Wide::of(low).high) return total.is_negative() ? lowest(kTo) : highest(kTo);
    return saturate<kTo>(low >> kShift);
  }
  return low >> kShift;
}

}  // namespace weft_port::ptx
