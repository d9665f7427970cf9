#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>
#include <utility>

namespace weft {

// How the elements of a tensor are stored. The quantised ones are GGUF's block formats.
enum class DType {
  F32,
  F16,
  BF16,
  Q8_0,
  Q4_0,
  Q4_1,
  Q5_0,
  Q5_1,
  Q2_K,
  Q3_K,
  Q4_K,
  Q5_K,
  Q6_K,
  IQ4_NL,
  IQ4_XS,
  MXFP4,
};

struct DTypeInfo {
  std::string_view name;
  int block_elements;
  int block_bytes;
};

inline constexpr DTypeInfo kDTypeInfo[] = {
    {"F32", 1, 4},      {"F16", 1, 2},      {"BF16", 1, 2},       {"Q8_0", 32, 34},
    {"Q4_0", 32, 18},   {"Q4_1", 32, 20},   {"Q5_0", 32, 22},     {"Q5_1", 32, 24},
    {"Q2_K", 256, 84},  {"Q3_K", 256, 110}, {"Q4_K", 256, 144},   {"Q5_K", 256, 176},
    {"Q6_K", 256, 210}, {"IQ4_NL", 32, 18}, {"IQ4_XS", 256, 136}, {"MXFP4", 32, 17},
};
inline constexpr int kDTypeCount = std::size(kDTypeInfo);

constexpr const DTypeInfo& info(DType type) { return kDTypeInfo[static_cast<int>(type)]; }
constexpr bool is_quantized(DType type) { return info(type).block_elements > 1; }

// `elements` must be a whole number of blocks.
constexpr size_t byte_size(DType type, size_t elements) {
  return elements / info(type).block_elements * info(type).block_bytes;
}

// Calls visit.operator()<Type>() with `type` as a constant.
template <class Visit>
void with_dtype(DType type, const Visit& visit) {
  [&]<int... Index>(std::integer_sequence<int, Index...>) {
    ((type == DType{Index} ? visit.template operator()<DType{Index}>() : void()), ...);
  }(std::make_integer_sequence<int, kDTypeCount>());
}

}  // namespace weft
