#pragma once

#include <cstddef>
#include <span>

#include "base/dtype.h"

// Between floats and stored rows. Lengths are whole blocks; the bytes need no alignment.
namespace weft {

void dequantize(DType type, const std::byte* row, std::span<float> values);

// To Q8_0, Q4_0 or Q4_K. A NaN makes its whole block NaN.
void quantize(DType type, std::span<const float> values, std::byte* row);

}  // namespace weft
