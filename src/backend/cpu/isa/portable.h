#pragma once

#include "backend/cpu/kernels/prelude.h"

namespace weft::cpu {

// The trait for any processor, which also defines what a trait is.
template <int Lanes>
struct Portable : Vectors<Lanes> {
  using typename Vectors<Lanes>::Floats;
  using typename Vectors<Lanes>::Words;
  using typename Vectors<Lanes>::SignedWords;
  using typename Vectors<Lanes>::Shorts;
  using typename Vectors<Lanes>::SignedShorts;

  // Tokens in a tile, which is kTilePanels tall: as many as the registers hold.
  static constexpr int kQuantTileTokens = 2;
  static constexpr int kFloatTileTokens = 4;
  // Whether dot_bytes sums in 32 bits, and whether there is a dot_bf16.
  static constexpr bool kWideDot = true;
  static constexpr bool kBf16Dot = false;

  WEFT_INLINE static Floats fma(Floats a, Floats b, Floats c) { return a * b + c; }

  WEFT_INLINE static Floats load_f16(const void* from) {
    typename Vectors<Lanes>::Halves halves;
    std::memcpy(&halves, from, sizeof halves);
    const Words bits = __builtin_convertvector(halves, Words);
    const Words shifted = (bits & 0x7fff) << 13;
    const auto finite = __builtin_bit_cast(Words, __builtin_bit_cast(Floats, shifted) * 0x1p112f);
    const Words special = ((shifted + 0x00800000) >> 28) * 0x7f800000;
    return __builtin_bit_cast(Floats, (bits & 0x8000) << 16 | finite | special);
  }

  WEFT_INLINE static Floats load_int8(const int8_t* from) {
    SignedWords whole;
    for (int lane = 0; lane < Lanes; ++lane) whole[lane] = +from[lane];
    return __builtin_convertvector(whole, Floats);
  }

  // 32 whole numbers that each fit a signed byte.
  WEFT_INLINE static void store_low_bytes(void* to, const Words (&whole)[32 / Lanes]) {
    uint8_t bytes[32];
    for (int i = 0; i < 32; ++i) bytes[i] = static_cast<uint8_t>(whole[i / Lanes][i % Lanes]);
    std::memcpy(to, bytes, sizeof bytes);
  }

  // Each byte of `indices`, from 0 to 15, picks a byte from the same 16-byte part of `bytes`.
  static Words shuffle_bytes(Words bytes, Words indices) {
    const auto from = __builtin_bit_cast(std::array<uint8_t, sizeof bytes>, bytes);
    auto to = __builtin_bit_cast(std::array<uint8_t, sizeof bytes>, indices);
    for (size_t i = 0; i < to.size(); ++i) to[i] = from[i / 16 * 16 + to[i]];
    return __builtin_bit_cast(Words, to);
  }

  // Adds four products of an unsigned and a signed byte to each lane. Without kWideDot, it adds
  // two to each 16-bit half instead.
  WEFT_INLINE static Words dot_bytes(Words sums, Words codes, Words values) {
    const auto a = __builtin_bit_cast(Shorts, codes);
    const auto b = __builtin_bit_cast(Shorts, values);
    return sums + add_halves((a & 0xff) * high_bytes(b << 8)) +
           add_halves((a >> 8) * high_bytes(b));
  }

  // The sum of the two products of signed 16-bit halves in each lane.
  WEFT_INLINE static Words dot_shorts(Words a, Words b) {
    return high_halves(a << 16) * high_halves(b << 16) + high_halves(a) * high_halves(b);
  }

  // Stops the compiler from regrouping or interleaving chains of sums, which spills registers.
  template <class Vector>
  WEFT_INLINE static void keep_in_register(Vector&) {}

 private:
  WEFT_INLINE static Shorts high_bytes(Shorts x) {
    return __builtin_bit_cast(Shorts, __builtin_bit_cast(SignedShorts, x) >> 8);
  }
  WEFT_INLINE static Words high_halves(Words x) {
    return __builtin_bit_cast(Words, __builtin_bit_cast(SignedWords, x) >> 16);
  }
  WEFT_INLINE static Words add_halves(Shorts x) {
    const auto pairs = __builtin_bit_cast(Words, x);
    return high_halves(pairs << 16) + high_halves(pairs);
  }
};

}  // namespace weft::cpu
