#pragma once

#include <array>
#include <cstdint>
#include <span>

#include "base/dtype.h"

// Every quantised format, described in one form:
//
//     weight[i] = scale * sub_scale[g] * value(code[i])  +  min_scale * sub_min[g]
//
// where g = i / group. Formats with blocks of 32 have no sub-scales, and many have no minimum.
// Kernels are written against this form, so a format is one row here and one decoder.
namespace weft {

struct QuantFormat {
  int block = 32;
  int group = 32;
  int code_bits = 0;
  int offset = 0;  // value(code) = code - offset, or table[code] - offset.
  std::span<const uint8_t> table;
  int max_magnitude = 0;  // Of a value.
  bool has_min = false;
  bool nibble_scales = false;  // Sub-scales and sub-minimums are unsigned, of four bits.
  bool bf16_scale = false;     // Otherwise f16.

  constexpr int groups() const { return block / group; }
  constexpr bool has_sub_scales() const { return block != group; }
  constexpr int value(int code) const { return (table.empty() ? code : table[code]) - offset; }
};

namespace quant_tables {

constexpr std::array<uint8_t, 16> raised(std::array<int, 16> values, int offset) {
  std::array<uint8_t, 16> table{};
  for (int i = 0; i < 16; ++i) table[i] = values[i] + offset;
  return table;
}

inline constexpr auto kIq4 =
    raised({-127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113}, 128);
// E2M1 doubled, to make it whole. The scale is halved to match.
inline constexpr auto kFp4 = raised({0, 1, 2, 3, 4, 6, 8, 12, 0, -1, -2, -3, -4, -6, -8, -12}, 12);

}  // namespace quant_tables

constexpr QuantFormat quant_format(DType type) {
  const auto linear = [type](int group, int bits, int offset) {
    return QuantFormat{.block = info(type).block_elements,
                       .group = group,
                       .code_bits = bits,
                       .offset = offset,
                       .max_magnitude = offset > 0 ? offset : (1 << bits) - 1,
                       .has_min = offset == 0,
                       .nibble_scales = type == DType::Q2_K};
  };
  const auto tabled = [type](const std::array<uint8_t, 16>& table, int offset) {
    return QuantFormat{.block = info(type).block_elements,
                       .code_bits = 4,
                       .offset = offset,
                       .table = table,
                       .max_magnitude = offset,
                       .bf16_scale = type == DType::MXFP4};
  };
  switch (type) {
    case DType::Q8_0: return linear(32, 8, 128);
    case DType::Q4_0: return linear(32, 4, 8);
    case DType::Q4_1: return linear(32, 4, 0);
    case DType::Q5_0: return linear(32, 5, 16);
    case DType::Q5_1: return linear(32, 5, 0);
    case DType::Q2_K: return linear(16, 2, 0);
    case DType::Q3_K: return linear(16, 3, 4);
    case DType::Q4_K: return linear(32, 4, 0);
    case DType::Q5_K: return linear(32, 5, 0);
    case DType::Q6_K: return linear(16, 6, 32);
    case DType::IQ4_NL:
    case DType::IQ4_XS: return tabled(quant_tables::kIq4, 128);
    case DType::MXFP4: return tabled(quant_tables::kFp4, 12);
    default: return {};
  }
}

// One block in that form. Only the fields that its format has are written.
struct DecodedBlock {
  alignas(16) uint8_t codes[256];
  int8_t sub_scales[16];
  uint8_t sub_mins[16];
  uint16_t scale;
  uint16_t min_scale;
};

}  // namespace weft
