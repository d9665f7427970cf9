#pragma once

#include <bit>
#include <cstdint>

// The two 16-bit float formats, as bits. Narrowing rounds to nearest, ties to even.
namespace weft {

inline float bf16_to_float(uint16_t bits) { return std::bit_cast<float>(uint32_t{bits} << 16); }

inline uint16_t float_to_bf16(float value) {
  const auto bits = std::bit_cast<uint32_t>(value);
  if (value != value) return (bits >> 16) | 0x40;
  return (bits + 0x7fff + ((bits >> 16) & 1)) >> 16;
}

inline float f16_to_float(uint16_t bits) {
  const uint32_t sign = uint32_t{bits & 0x8000u} << 16;
  const uint32_t shifted = uint32_t{bits & 0x7fffu} << 13;
  // The product moves the exponent's bias from 15 to 127, and normalises subnormals.
  const auto finite = std::bit_cast<uint32_t>(std::bit_cast<float>(shifted) * 0x1p112f);
  return std::bit_cast<float>(sign | (shifted >= 0x0f800000 ? shifted | 0x7f800000 : finite));
}

// Without branches, so that a loop of them becomes vector code.
inline uint16_t float_to_f16(float value) {
  const uint32_t sign = (std::bit_cast<uint32_t>(value) >> 16) & 0x8000;
  const int32_t bits = std::bit_cast<int32_t>(value) & 0x7fffffff;
  const int32_t normal = (bits - (112 << 23) + 0xfff + ((bits >> 13) & 1)) >> 13;
  // Floats near a half are spaced like f16 subnormals, so the addition does the rounding.
  const int32_t subnormal = std::bit_cast<int32_t>(std::bit_cast<float>(bits) + 0.5f) & 0x7ff;
  const int32_t is_subnormal = -int32_t{bits < std::bit_cast<int32_t>(0x1p-14f)};
  const int32_t finite = (subnormal & is_subnormal) | (normal & ~is_subnormal);
  return sign | (finite < 0x7c00 ? finite : 0x7c00) | (bits > 0x7f800000 ? 0x200 : 0);
}

}  // namespace weft
