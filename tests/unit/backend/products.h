#pragma once

#include "unit/backend/conformance.h"

// What the tests of products share: their operands, their reference and its bounds.
namespace weft {

inline constexpr float kNormEpsilon = 0.05f;  // Large enough to show in the result.
// What f32 may lose of a sum, as a share of the sum of its terms' magnitudes.
inline constexpr double kSumError = 2e-6;

// What a back end may do to operands before it multiplies.
enum class Rounding {
  None,
  ActivationBlocks,  // The CPU: 8 bits in blocks, or bf16.
  Weights,           // Tensor cores, given activations that 16 bits hold.
  Operands,          // Tensor cores.
  BlocksOrOperands,  // A GPU on integers: blocks of 8 bits for quantised weights, else as above.
};

// For activations from `exact_inputs`, and for any.
Rounding weight_rounding(const BackendCase& backend);
Rounding any_rounding(const BackendCase& backend);

// A random matrix whose weights this back end does not round, so that the bounds stay tight.
TestMatrix unrounded_matrix(const BackendCase& backend, Random& random, DType type, int rows,
                            int columns);

// Values that 8 bits and bf16 both hold exactly: whole numbers that reach 127 in every 32, times a
// power of two that changes with each `block`.
Floats exact_inputs(Random& random, int tokens, int columns, int block);
Floats exact_inputs(Random& random, int tokens, const TestMatrix& matrix);

struct Extras {
  Floats norm;
  Floats bias;
};

std::vector<Bounded> product(const TestMatrix& matrix, const Floats& in, Rounding rounding,
                             const Extras& extras = {});
void add_residual(std::vector<Bounded>& values, const Floats& residual);
Bounded silu_times(Bounded gate, Bounded up);

// One matrix on a device.
class Projection {
 public:
  Projection(Device& device, const TestMatrix& matrix, bool repack = true,
             const Extras& extras = {})
      : device_(device),
        rows_(matrix.rows),
        columns_(matrix.columns),
        linear_{device.load_matrix(matrix, repack), device.load(extras.bias)},
        norm_{device.load(extras.norm), kNormEpsilon} {}

  // Adds to `residual`, if there is one.
  Floats operator()(std::span<const float> in, const Floats& residual = {}) const {
    const int tokens = static_cast<int>(in.size()) / columns_;
    const bool accumulate = !residual.empty();
    const op::Projection projection{
        linear_, accumulate ? device_.load(residual) : device_.nans(tokens * rows_)};
    device_.step(PlainStep(tokens).input(),
                 op::Project{tokens, device_.load(in), norm_, {&projection, 1}, accumulate});
    return device_.read(projection.out, tokens * rows_);
  }

 private:
  Device& device_;
  int rows_;
  int columns_;
  Linear linear_;
  Norm norm_;
};

}  // namespace weft
