#pragma once

namespace weft::cpu {

// The constants of the AVX-512 trait. The tests put them on a scalar model of its operations, so
// that these tiles are run on every machine.
template <class Base>
struct Avx512Shape : Base {
  static constexpr int kQuantTileTokens = 6;
  static constexpr int kFloatTileTokens = 8;
  static constexpr bool kWideDot = true;
  static constexpr bool kBf16Dot = true;
};

}  // namespace weft::cpu
