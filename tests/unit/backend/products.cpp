#include "unit/backend/products.h"

#include <algorithm>
#include <cmath>

namespace weft {
namespace {

// How far rounding may move each activation: half a step of 8 bits in its block, or of bf16.
std::vector<double> block_errors(DType type, const std::vector<double>& x) {
  std::vector<double> errors(x.size());
  const size_t block = info(type).block_elements;
  for (size_t first = 0; first < x.size(); first += block) {
    double largest = 0;
    for (size_t i = first; i < first + block; ++i) largest = std::max(largest, std::abs(x[i]));
    const double share = is_quantized(type) ? 1.0 / 254 : type == DType::BF16 ? 1.0 / 256 : 0;
    std::fill_n(&errors[first], block, largest * share * 1.001);
  }
  return errors;
}

}  // namespace

Rounding weight_rounding(const BackendCase& backend) {
  return backend.rounds_operands() ? Rounding::Weights : Rounding::None;
}

Rounding any_rounding(const BackendCase& backend) {
  if (!backend.is_gpu) return Rounding::ActivationBlocks;
  if (backend.quantises_activations) return Rounding::BlocksOrOperands;
  return backend.rounds_operands() ? Rounding::Operands : Rounding::None;
}

TestMatrix unrounded_matrix(const BackendCase& backend, Random& random, DType type, int rows,
                            int columns) {
  return backend.rounds_operands() ? exact_matrix(random, type, rows, columns)
                                   : random_matrix(random, type, rows, columns);
}

Floats exact_inputs(Random& random, int tokens, int columns, int block) {
  Floats values;
  for (int token = 0; token < tokens; ++token) {
    float scale = 0;
    int peak = 0;
    for (int i = 0; i < columns; ++i) {
      if (i % std::max(block, 32) == 0) scale = std::ldexp(1.0f, random.between(-9, -6));
      if (i % 32 == 0) peak = i + random.between(0, 31);
      const int whole = random.between(-127, 127);
      values.push_back(scale * (i != peak ? whole : whole < 0 ? -127 : 127));
    }
  }
  return values;
}

Floats exact_inputs(Random& random, int tokens, const TestMatrix& matrix) {
  return exact_inputs(random, tokens, matrix.columns, info(matrix.keep_as).block_elements);
}

std::vector<Bounded> product(const TestMatrix& matrix, const Floats& in, Rounding rounding,
                             const Extras& extras) {
  if (rounding == Rounding::BlocksOrOperands) {
    rounding = is_quantized(matrix.keep_as) ? Rounding::ActivationBlocks : Rounding::Operands;
  }
  const bool rounds_weights = !matrix.rounding_errors.empty() &&
                              (rounding == Rounding::Weights || rounding == Rounding::Operands);
  std::vector<Bounded> out;
  for (size_t first = 0; first < in.size(); first += matrix.columns) {
    const std::vector<double> x =
        normalised(std::span(in).subspan(first, matrix.columns), extras.norm, kNormEpsilon);
    std::vector<double> errors =
        block_errors(rounding == Rounding::ActivationBlocks ? matrix.keep_as : DType::F32, x);
    for (size_t i = 0; i < x.size(); ++i) {
      errors[i] += kSumError * std::abs(x[i]);
      if (rounding == Rounding::Operands) errors[i] += rounding_error(matrix.keep_as, x[i]);
    }
    for (int row = 0; row < matrix.rows; ++row) {
      const float* weights = &matrix.weights[row * matrix.columns];
      double sum = extras.bias.empty() ? 0 : extras.bias[row];
      double tolerance = kSumError * std::abs(sum);
      for (int i = 0; i < matrix.columns; ++i) {
        sum += weights[i] * x[i];
        tolerance += std::abs(weights[i]) * errors[i];
      }
      for (int i = 0; rounds_weights && i < matrix.columns; ++i) {
        tolerance +=
            matrix.rounding_errors[row * matrix.columns + i] * (std::abs(x[i]) + errors[i]);
      }
      out.push_back({sum, tolerance});
    }
  }
  return out;
}

void add_residual(std::vector<Bounded>& values, const Floats& residual) {
  for (size_t i = 0; i < residual.size(); ++i) {
    values[i].value += residual[i];
    values[i].tolerance += kSumError * std::abs(residual[i]);
  }
}

// silu(gate) * up. The slope of silu is never above 1.1.
Bounded silu_times(Bounded gate, Bounded up) {
  const double silu = gate.value / (1 + std::exp(-gate.value));
  const double silu_error = 1.1 * gate.tolerance + kSumError * std::abs(silu);
  return {silu * up.value,
          silu_error * (std::abs(up.value) + up.tolerance) + std::abs(silu) * up.tolerance};
}

}  // namespace weft
