#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "backend/weights.h"
#include "support/random.h"

namespace weft {

// A matrix as a file holds it, and the weights that a back end must compute with. Those come from
// `dequantize`, which tests/reference compares with the gguf package.
struct TestMatrix {
  DType type = DType::F32;
  DType keep_as = type;
  int rows = 0;
  int columns = 0;
  int interleaved_head = 0;
  RowRuns runs;
  int transposed_rows = 0;
  std::string bytes;
  std::string split_scales;
  std::vector<float> weights;  // [rows][columns]
  // How far a tensor-core kernel may move each of them. Empty if it may move none.
  std::vector<float> rounding_errors;
};

std::vector<DType> all_types();

TestMatrix float_matrix(DType type, int columns, std::span<const float> values);

// Quantised blocks are random bytes under scales of either sign, so all codes and sub-scales occur.
TestMatrix random_matrix(Random& random, DType type, int rows, int columns);

// The same under scales that are powers of two, so that only a whole weight can need rounding.
TestMatrix power_of_two_matrix(Random& random, DType type, int rows, int columns);

// With sub-scales so small, too, that no weight needs it. The largest are about `size`.
TestMatrix exact_matrix(Random& random, DType type, int rows, int columns, float size = 1);

// A row for each pairing of extreme codes with extreme sub-scales, the same all along the row.
TestMatrix extreme_matrix(DType type, int columns);

// To be quantised at load.
TestMatrix kept_as(TestMatrix matrix, DType type);

// Stored as GGUF stores Llama's Q and K. The weights stay the same.
TestMatrix interleaved(TestMatrix matrix, int head_size);

// Stored as Hugging Face stores gpt-oss's experts, in floats and in MXFP4. The weights stay the
// same.
TestMatrix transposed(TestMatrix matrix);
TestMatrix with_split_scales(TestMatrix matrix);

// The first `count` of the rows that `runs` names. The bytes stay the same.
TestMatrix some_rows(TestMatrix matrix, RowRuns runs, int count);

// How far a tensor-core kernel may move an activation that it multiplies by weights of this type.
double rounding_error(DType weights, double activation);

}  // namespace weft
