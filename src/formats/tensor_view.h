#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "base/dtype.h"

namespace weft {

// A tensor inside a mapped model file. Its shape is positive and agrees with its bytes.
struct TensorView {
  DType type = DType::F32;
  std::vector<int64_t> shape;        // Outermost first: a matrix is {rows, columns}.
  std::span<const std::byte> bytes;  // Not necessarily aligned.
  // Safetensors keeps MXFP4 in two parts: 16 of `bytes` for each block, and its exponent here.
  std::span<const std::byte> split_scales;
};

using TensorMap = std::map<std::string, TensorView, std::less<>>;

}  // namespace weft
