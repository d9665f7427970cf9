#pragma once

#include "backend/gpu/matrix/product.h"
#include "backend/opencl/program.h"

namespace weft::opencl {

// A kernel for one weight format and one size of group.
struct ProductKernel {
  Program program;
  const char* name;
  const char* function;
  gpu::InputForm input;
  int tiles;  // Of gpu::kTileRows, in a work-group.
  int items;
};

// The sizes of group are gpu::kFewTokens, 32 and this.
int most_group_tokens(const Target& target);

// With `is_exact`, no operand is rounded.
ProductKernel product_kernel(const Target& target, const gpu::PackedFormat& format,
                             int group_tokens, bool is_exact);

Program embedding_program(const Target& target, const gpu::PackedFormat& format);
Program preparation_program(const Target& target, const gpu::Preparation& preparation);

}  // namespace weft::opencl
