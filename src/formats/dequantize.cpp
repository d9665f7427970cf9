#include "base/float16.h"
#include "formats/block_decoders.h"
#include "formats/convert.h"

namespace weft {
namespace {

template <DType Type>
void dequantize_blocks(const std::byte* row, std::span<float> values) {
  constexpr QuantFormat kFormat = quant_format(Type);
  DecodedBlock block{};
  for (size_t first = 0; first < values.size(); first += kFormat.block) {
    decode_block<Type>(row + byte_size(Type, first), block);
    const float scale = kFormat.bf16_scale ? bf16_to_float(block.scale) : f16_to_float(block.scale);
    const float min_scale = f16_to_float(block.min_scale);
    for (int g = 0; g < kFormat.groups(); ++g) {
      const float step = kFormat.has_sub_scales() ? scale * block.sub_scales[g] : scale;
      const float min = kFormat.has_sub_scales() ? min_scale * block.sub_mins[g] : min_scale;
      for (int i = g * kFormat.group; i < (g + 1) * kFormat.group; ++i) {
        values[first + i] = step * kFormat.value(block.codes[i]) + min;
      }
    }
  }
}

}  // namespace

void dequantize(DType type, const std::byte* row, std::span<float> values) {
  with_dtype(type, [&]<DType Type>() {
    if constexpr (is_quantized(Type)) {
      dequantize_blocks<Type>(row, values);
    } else if constexpr (Type == DType::F32) {
      std::memcpy(values.data(), row, values.size_bytes());
    } else {
      for (size_t i = 0; i < values.size(); ++i) {
        uint16_t bits = 0;
        std::memcpy(&bits, row + 2 * i, 2);
        values[i] = Type == DType::F16 ? f16_to_float(bits) : bf16_to_float(bits);
      }
    }
  });
}

}  // namespace weft
