// Integer arithmetic. It wraps, and never traps.
#pragma once

#include "registers.h"
#include "wide.h"

namespace weft_port::ptx {

template <Form F>
concept Integral = !is_float(F.types[0]);

template <Form F>
  requires Integral<F>
__device__ Result<F> add(Reg a, Reg b) {
  constexpr Type kT = F.types[0];
  if constexpr (F.has("sat")) return saturate<kT>(int64_t{read<kS32>(a)} + read<kS32>(b));
  return each_lane<kT>([&](int lane) { return bits(read<kT>(a, lane)) + read<kT>(b, lane); });
}

template <Form F>
  requires Integral<F>
__device__ Result<F> sub(Reg a, Reg b) {
  if constexpr (F.has("sat")) return saturate<kS32>(int64_t{read<kS32>(a)} - read<kS32>(b));
  return a.word - b.word;
}

template <Form F>
using Product = Value<with_bits(F.types[0], bits_of(F.types[0]) << F.has("wide"))>;

template <Form F>
  requires Integral<F>
__device__ Product<F> mul(Reg a, Reg b) {
  constexpr Type kT = F.types[0];
  const uint64_t x = read<kT>(a);
  const uint64_t y = read<kT>(b);
  if constexpr (!F.has("hi")) {
    return x * y;
  } else if constexpr (bits_of(kT) < 64) {
    return x * y >> bits_of(kT);
  } else {
    return Wide::product(x, y).high - (is_signed(kT) ? (x >> 63) * y + (y >> 63) * x : 0);
  }
}

template <Form F>
__device__ Result<F> mul24(Reg a, Reg b) {
  constexpr Type kT = with_bits(F.types[0], 24);
  constexpr int kShift = F.has("hi") ? 16 : 0;
  return int64_t{read<kT>(a)} * read<kT>(b) >> kShift;
}

template <Form F>
__device__ Product<F> mad(Reg a, Reg b, Reg c) {
  if constexpr (F.has("sat")) return add<F>(mul<F>(a, b), c);
  return mul<F>(a, b) + c.word;
}

template <Form F>
__device__ Result<F> mad24(Reg a, Reg b, Reg c) {
  return add<F>(mul24<F>(a, b), c);
}

template <Form F>
__device__ Result<F> sad(Reg a, Reg b, Reg c) {
  return c.word + (read<F.types[0]>(a) < read<F.types[0]>(b) ? b.word - a.word : a.word - b.word);
}

// PTX leaves a division by zero open. This gives all ones, as NVIDIA's GPUs do.
template <Form F>
  requires Integral<F>
__device__ Result<F> div(Reg a, Reg b) {
  constexpr Type kT = F.types[0];
  const auto divisor = read<kT>(b);
  const bool negates = is_signed(kT) && bits(divisor) == ones(64);
  const auto result = read<kT>(a) / (divisor == 0 || negates ? 1 : divisor);
  return divisor == 0 ? ones(64) : negates ? -a.word : bits(result);
}

template <Form F>
__device__ Result<F> rem(Reg a, Reg b) {
  return a.word - div<F>(a, b) * b.word;
}

template <Form F>
  requires Integral<F>
__device__ Result<F> neg(Reg a) {
  return -a.word;
}

template <Form F>
  requires Integral<F>
__device__ Result<F> abs(Reg a) {
  return read<F.types[0]>(a) < 0 ? -a.word : a.word;
}

template <Form F>
__device__ Result<F> integer_extremum(Reg a, Reg b, bool greatest) {
  return each_lane<F.types[0]>([&](int lane) {
    constexpr bool kClearsNegative = F.has("relu");
    const auto x = read<F.types[0]>(a, lane);
    const auto y = read<F.types[0]>(b, lane);
    const auto chosen = (x < y) == greatest ? y : x;
    return kClearsNegative && chosen < 0 ? 0 : chosen;
  });
}

template <Form F>
  requires Integral<F>
__device__ Result<F> min(Reg a, Reg b) {
  return integer_extremum<F>(a, b, false);
}

template <Form F>
  requires Integral<F>
__device__ Result<F> max(Reg a, Reg b) {
  return integer_extremum<F>(a, b, true);
}

template <Form F, int Terms>
__device__ uint32_t dot_product(Reg a, Reg b, Reg c) {
  constexpr int kFirst = F.has("hi") ? 2 : 0;
  auto total = static_cast<uint32_t>(c.word);
  repeat<Terms>([&](int i) {
    total += read<with_bits(F.types[0], 32 / Terms)>(a, i) *
             read<with_bits(F.types[1], 8)>(b, kFirst + i);
  });
  return total;
}

template <Form F>
__device__ uint32_t dp4a(Reg a, Reg b, Reg c) {
  return dot_product<F, 4>(a, b, c);
}

template <Form F>
__device__ uint32_t dp2a(Reg a, Reg b, Reg c) {
  return dot_product<F, 2>(a, b, c);
}

// The carry flag is a variable of the statement. block.h keeps it from one statement to the next.

template <Form F>
__device__ Result<F> addc(bool& carry, Reg a, Reg b) {
  using Word = Unsigned<bits_of(F.types[0])>;
  const auto partial = static_cast<Word>(a.word + b.word);
  const Word total = partial + carry;
  if constexpr (F.has("cc")) carry = partial < static_cast<Word>(a.word) || total < partial;
  return total;
}

template <Form F>
__device__ Result<F> subc(bool& borrow, Reg a, Reg b) {
  bool carry = !borrow;
  const Result<F> difference = addc<F>(carry, a, ~b.word);
  borrow = !carry;
  return difference;
}

template <Form F>
__device__ Result<F> madc(bool& carry, Reg a, Reg b, Reg c) {
  return addc<F>(carry, mul<F>(a, b), c);
}

template <Form F>
__device__ Result<F> add(bool& carry, Reg a, Reg b) {
  carry = false;
  return addc<F>(carry, a, b);
}

template <Form F>
__device__ Result<F> sub(bool& borrow, Reg a, Reg b) {
  borrow = false;
  return subc<F>(borrow, a, b);
}

template <Form F>
__device__ Result<F> mad(bool& carry, Reg a, Reg b, Reg c) {
  carry = false;
  return madc<F>(carry, a, b, c);
}

}  // namespace weft_port::ptx
