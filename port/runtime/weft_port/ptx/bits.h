// Logic, shifts, bit fields and byte permutes.
#pragma once

#include "registers.h"

namespace weft_port::ptx {

template <Form F>
__device__ Result<F> bit_and(Reg a, Reg b) {
  return mov<F>(a.word & b.word);
}

template <Form F>
__device__ Result<F> bit_or(Reg a, Reg b) {
  return mov<F>(a.word | b.word);
}

template <Form F>
__device__ Result<F> bit_xor(Reg a, Reg b) {
  return mov<F>(a.word ^ b.word);
}

template <Form F>
__device__ Result<F> bit_not(Reg a) {
  return mov<F>(~a.word);
}

template <Form F>
__device__ Result<F> cnot(Reg a) {
  return mov<F>(a) == 0;
}

template <Form F>
__device__ uint32_t lop3(Reg a, Reg b, Reg c, Reg table) {
  const auto choose = [](Reg by, uint32_t set, uint32_t clear) -> uint32_t {
    return (by.word & set) | (~by.word & clear);
  };
  const auto entry = [&](int index) -> uint32_t { return -(table.word >> index & 1); };
  const auto pair = [&](int index) { return choose(c, entry(index + 1), entry(index)); };
  return choose(a, choose(b, pair(6), pair(4)), choose(b, pair(2), pair(0)));
}

template <Form F>
__device__ Vector<uint32_t, 2> lop3(Reg a, Reg b, Reg c, Reg table, bool q) {
  constexpr bool kNeedsBoth = F.has("and");
  const uint32_t result = lop3<F>(a, b, c, table);
  return {{result, kNeedsBoth ? result != 0 && q : result != 0 || q}};
}

template <Form F>
__device__ uint32_t popc(Reg a) {
  return __builtin_popcountll(mov<F>(a));
}

// -1 for zero.
constexpr int top_bit(uint64_t word) { return word == 0 ? -1 : 63 - __builtin_clzll(word); }

template <Form F>
__device__ uint32_t clz(Reg a) {
  constexpr int kLast = bits_of(F.types[0]) - 1;
  return kLast - top_bit(mov<F>(a));
}

template <Form F>
__device__ uint32_t bfind(Reg a) {
  constexpr Type kT = F.types[0];
  constexpr bool kFromTop = F.has("shiftamt");
  const auto value = read<kT>(a);
  const int found = top_bit(value < 0 ? ~value : value);
  return kFromTop && found >= 0 ? bits_of(kT) - 1 - found : found;
}

template <Form F>
__device__ Result<F> brev(Reg a) {
  Result<F> word = mov<F>(a);
  for (unsigned width = 1; width < 8 * sizeof word; width *= 2) {
    const Result<F> even = ~Result<F>{0} / ((Result<F>{1} << width) + 1);
    word = (word & even) << width | (word >> width & even);
  }
  return word;
}

template <Form F>
__device__ uint32_t fns(Reg mask, Reg base, Reg offset) {
  const int64_t signed_count = read<kS32>(offset);
  int64_t left = signed_count < 0 ? -signed_count : signed_count;
  for (uint32_t at = read<kU32>(base); at < 32; at += signed_count > 0 ? 1 : -1) {
    if ((mask.word >> at & 1) != 0 && --left <= 0) return at;
    if (signed_count == 0) break;
  }
  return ~0u;
}

// A shift or a length, wrapped or clamped to the type's width.
template <Form F>
__device__ int count_of(Reg count) {
  constexpr uint32_t kBits = bits_of(F.types[0]);
  if constexpr (F.has("wrap")) return count.word % kBits;
  return read<kU32>(count) < kBits ? read<kU32>(count) : kBits;
}

template <Form F>
__device__ Result<F> shl(Reg a, Reg b) {
  return count_of<F>(b) == 8 * sizeof(Result<F>) ? 0 : read<F.types[0]>(a) << count_of<F>(b);
}

template <Form F>
__device__ Result<F> shr(Reg a, Reg b) {
  const auto value = read<F.types[0]>(a);
  return count_of<F>(b) == 8 * sizeof(Result<F>) ? -(value < 0) : value >> count_of<F>(b);
}

template <Form F>
__device__ uint32_t shf(Reg low, Reg high, Reg count) {
  const uint64_t both = high.word << 32 | read<kU32>(low);
  if constexpr (F.has("l")) return both << count_of<F>(count) >> 32;
  return both >> count_of<F>(count);
}

template <Form F>
__device__ uint32_t bmsk(Reg position, Reg length) {
  return ones(count_of<F>(length)) << count_of<F>(position);
}

template <Form F>
__device__ Result<F> szext(Reg a, Reg length) {
  constexpr bool kHasSign = is_signed(F.types[0]);
  const uint64_t mask = ones(count_of<F>(length));
  const bool negative = kHasSign && (a.word & (mask ^ mask >> 1)) != 0;
  return negative ? a.word | ~mask : a.word & mask;
}

template <Form F>
__device__ Result<F> bfe(Reg a, Reg position, Reg length) {
  return szext<F>(shr<F>(a, position.word & 255), length.word & 255);
}

template <Form F>
__device__ Result<F> bfi(Reg field, Reg into, Reg position, Reg length) {
  const Result<F> mask = shl<F>(ones(length.word & 255), position.word & 255);
  return (into.word & ~mask) | (shl<F>(field, position.word & 255) & mask);
}

// The four selectors that a mode of prmt chooses among.
constexpr uint64_t permute_table(Form form) {
  if (form.has("f4e")) return 0x6543'5432'4321'3210;
  if (form.has("b4e")) return 0x0123'7012'6701'5670;
  if (form.has("rc8")) return 0x3333'2222'1111'0000;
  if (form.has("ecl")) return 0x3333'3222'3211'3210;
  if (form.has("ecr")) return 0x3210'2210'1110'0000;
  return form.has("rc16") ? 0x3232'1010'3232'1010 : 0;
}

template <Form F>
__device__ uint32_t prmt(Reg a, Reg b, Reg c) {
  constexpr uint64_t kTable = permute_table(F);
  const uint64_t selector = kTable == 0 ? c.word : kTable >> (c.word % 4 * 16);
  uint32_t result = 0;
  repeat<4>([&](int i) {
    const uint32_t choice = selector >> (4 * i);
    const uint32_t byte = read<kU32>((choice & 4) != 0 ? b : a) >> (choice % 4 * 8) & 255;
    result |= ((choice & 8) != 0 ? (byte >> 7) * 255 : byte) << (8 * i);
  });
  return result;
}

}  // namespace weft_port::ptx
