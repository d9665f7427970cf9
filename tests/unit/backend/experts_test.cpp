#include <algorithm>
#include <array>
#include <cmath>

#include "unit/backend/products.h"

namespace weft {
namespace {

using enum DType;

struct Layer {
  int experts = 5;
  int chosen = 2;
  int width = 45;
  int inner = 70;
  std::array<DType, 3> types = {F32, F32, F32};  // Of gate, up and down.
  Gating gating;
  bool renormalize = true;
  bool extras = false;  // A norm, biases and a scale for each expert.
  bool exact = false;   // Weights that need no rounding, and no norm.
};

struct Part {
  std::vector<TestMatrix> matrices;
  Floats bias;
  bool takes_blocks = false;  // Of 32 activations in 8 bits, in place of 16.

  double rounding_of(const std::vector<Bounded>& x, size_t i) const {
    const auto size = [&](size_t j) { return std::abs(x[j].value) + x[j].tolerance; };
    if (!takes_blocks) return rounding_error(matrices[0].type, size(i));
    double largest = 0;
    for (size_t j = i / 32 * 32; j < i / 32 * 32 + 32; ++j) largest = std::max(largest, size(j));
    return largest / 254;
  }

  // The tolerances hold only what rounding activations may add, here or earlier.
  std::vector<Bounded> times(int expert, const std::vector<Bounded>& x, bool rounds_x) const {
    const TestMatrix& matrix = matrices[expert];
    std::vector<double> errors(x.size());
    for (size_t i = 0; i < x.size(); ++i) {
      errors[i] = x[i].tolerance + (rounds_x ? rounding_of(x, i) : 0);
    }
    std::vector<Bounded> y(matrix.rows);
    for (int row = 0; row < matrix.rows; ++row) {
      Bounded sum{bias.empty() ? 0 : bias[expert * matrix.rows + row]};
      const float* weights = &matrix.weights[row * matrix.columns];
      for (int i = 0; i < matrix.columns; ++i) {
        sum.value += weights[i] * x[i].value;
        sum.tolerance += std::abs(weights[i]) * errors[i];
      }
      y[row] = sum;
    }
    return y;
  }
};

struct Weights {
  Part gate, up, down;
  Floats norm, scales;
};

Weights random_weights(Random& random, const Layer& layer) {
  const auto part = [&](DType type, int rows, int columns) {
    const float size = 2 / std::sqrt(static_cast<float>(columns));
    Part result;
    for (int expert = 0; expert < layer.experts; ++expert) {
      result.matrices.push_back(is_quantized(type) && !layer.exact
                                    ? random_matrix(random, type, rows, columns)
                                    : exact_matrix(random, type, rows, columns, size));
    }
    if (layer.extras) result.bias = random.floats(layer.experts * rows);
    return result;
  };
  Weights weights;
  weights.gate = part(layer.types[0], layer.inner, layer.width);
  weights.up = part(layer.types[1], layer.inner, layer.width);
  weights.down = part(layer.types[2], layer.width, layer.inner);
  if (layer.extras && !layer.exact) weights.norm = random.floats(layer.width, 0.5, 2);
  if (layer.extras) weights.scales = random.floats(layer.experts, 0.5, 2);
  return weights;
}

std::vector<std::pair<int, double>> route(const Layer& layer, const Weights& weights,
                                          std::span<const float> logits) {
  std::vector<std::pair<int, double>> choices;
  choices.reserve(layer.experts);
  for (int i = 0; i < layer.experts; ++i) choices.emplace_back(i, std::exp(double{logits[i]}));
  std::ranges::sort(choices, {},
                    [](auto choice) { return std::pair(-choice.second, choice.first); });
  if (layer.renormalize) choices.resize(layer.chosen);
  double total = 0;
  for (const auto& [expert, weight] : choices) total += weight;
  choices.resize(layer.chosen);
  for (auto& [expert, weight] : choices) {
    weight *= (weights.scales.empty() ? 1 : weights.scales[expert]) / total;
  }
  return choices;
}

// No gating is steeper than 1.13 in its gate, or larger than the gate. One adds 1 to `up`.
Bounded bounded_gating(const Gating& gating, Bounded gate, Bounded up) {
  const double factor =
      std::abs(up.value) + up.tolerance + (gating.kind == Gating::Kind::ClampedSilu);
  return {gated(gating, gate.value, up.value),
          1.13 * gate.tolerance * factor + std::abs(gate.value) * up.tolerance};
}

// It works in place with `accumulate`. No weight may need rounding.
std::vector<Bounded> mixture(const Layer& layer, const Weights& weights, const Floats& in,
                             const Floats& logits, Rounding rounding, bool accumulate = false) {
  std::vector<double> out(in.size());
  std::vector<double> errors(in.size());
  for (int row = 0; row < std::ssize(in) / layer.width; ++row) {
    const std::vector<Bounded> x =
        roughly(normalised(rows_of(in, layer.width, row, 1), weights.norm, kNormEpsilon), 0);
    for (const auto& [expert, weight] :
         route(layer, weights, rows_of(logits, layer.experts, row, 1))) {
      std::vector<Bounded> inner = weights.gate.times(expert, x, rounding == Rounding::Operands);
      const std::vector<Bounded> up = weights.up.times(expert, x, rounding == Rounding::Operands);
      for (int i = 0; i < layer.inner; ++i)
        inner[i] = bounded_gating(layer.gating, inner[i], up[i]);
      const std::vector<Bounded> y = weights.down.times(expert, inner, rounding != Rounding::None);
      for (int i = 0; i < layer.width; ++i) {
        out[row * layer.width + i] += weight * y[i].value;
        errors[row * layer.width + i] += weight * y[i].tolerance;
      }
    }
  }
  for (size_t i = 0; accumulate && i < in.size(); ++i) out[i] += in[i];
  std::vector<Bounded> result = roughly(out, 1e-5);
  for (size_t i = 0; i < in.size(); ++i) result[i].tolerance += errors[i];
  return result;
}

// One layer on a device.
class Mixture {
 public:
  Mixture(Device& device, const Layer& layer, const Weights& weights, bool repack = true)
      : device_(device), width_(layer.width) {
    const auto load = [&](const Part& part) {
      return StackedLinear{device.load_stack(part.matrices, repack), device.load(part.bias)};
    };
    op = {.norm = {device.load(weights.norm), kNormEpsilon},
          .chosen = layer.chosen,
          .gate = load(weights.gate),
          .up = load(weights.up),
          .down = load(weights.down),
          .gating = layer.gating,
          .renormalize = layer.renormalize,
          .expert_scales = device.load(weights.scales)};
  }

  // With op.accumulate, it works in place.
  Floats operator()(std::span<const float> in, std::span<const float> logits) {
    Buffer* loaded = device_.load(in);
    op.rows = static_cast<int>(in.size()) / width_;
    op.in = loaded;
    op.router_logits = device_.load(logits);
    op.out = op.accumulate ? loaded : device_.nans(in.size());
    device_.step(PlainStep(op.rows).input(), op);
    return device_.read(op.out, in.size());
  }

  op::MixExperts op{};

 private:
  Device& device_;
  int width_;
};

TEST_P(Conformance, AMixtureOfExpertsIsRightForEachKindOfRouterAndGating) {
  Device device(GetParam());
  for (const Layer& layer :
       {Layer{}, Layer{.experts = 1, .chosen = 1}, Layer{.experts = 3, .chosen = 3},
        Layer{.experts = 37, .chosen = 8, .inner = 9, .renormalize = false},
        Layer{.types = {F16, F32, F16}, .gating = {Gating::Kind::GeluTanh}, .extras = true},
        Layer{.chosen = 1, .gating = {Gating::Kind::ClampedSilu, 1.702f, 0.8f}, .extras = true}}) {
    const Weights weights = random_weights(random, layer);
    Mixture mix(device, layer, weights);
    for (const int rows : {1, 2, 23}) {
      SCOPED_TRACE(testing::Message() << layer.chosen << " of " << layer.experts << ", " << rows);
      const Floats in = random.floats(rows * layer.width);
      // Far enough from 0 to overflow a softmax that does not take off the largest.
      const Floats logits = random.floats(rows * layer.experts, 97, 103);
      mix.op.accumulate = rows == 2;
      const Rounding rounding = GetParam().rounds_operands() ? Rounding::Operands : Rounding::None;
      EXPECT_TRUE(
          within(mix(in, logits), mixture(layer, weights, in, logits, rounding, rows == 2)));
    }
  }
}

// Expert 1 is in every row, and the last one in none.
void check_crowded(const BackendCase& backend, Random& random, Layer layer,
                   const std::vector<int>& row_counts) {
  layer.exact = true;
  Device device(backend);
  Weights weights = random_weights(random, layer);
  weights.down.takes_blocks = backend.quantises_activations && is_quantized(layer.types[2]);
  Mixture mix(device, layer, weights);
  for (const int rows : row_counts) {
    SCOPED_TRACE(testing::Message() << info(layer.types[0]).name << ", " << layer.chosen << " of "
                                    << layer.experts << ", " << rows << " rows");
    const Floats in = exact_inputs(random, rows, layer.width, 32);
    Floats logits = random.floats(rows * layer.experts);
    for (int row = 0; row < rows; ++row) {
      logits[row * layer.experts + 1] = 1;
      logits[(row + 1) * layer.experts - 1] = -2;
    }
    mix.op.accumulate = rows % 2 == 0;
    EXPECT_TRUE(within(mix(in, logits), mixture(layer, weights, in, logits,
                                                weight_rounding(backend), mix.op.accumulate)));
  }
}

TEST_P(GpuConformance, AMixtureIsRightAtEachTileOfTokens) {
  check_crowded(GetParam(), random,
                {.experts = 6,
                 .chosen = 3,
                 .width = 160,
                 .inner = 96,
                 .types = {MXFP4, MXFP4, MXFP4},
                 .gating = {Gating::Kind::ClampedSilu, 1.702f, 0.8f},
                 .extras = true},
                {1, 2, 5, 16, 17, 33, 70, 140, 280});
}

TEST_P(GpuConformance, AMixtureIsRightForMixedTypesAndSeveralTilesOfRowsAndColumns) {
  for (const Layer& layer :
       {Layer{.experts = 4, .width = 256, .inner = 256, .types = {Q4_K, Q4_K, Q6_K}},
        Layer{.experts = 4, .width = 96, .inner = 288, .types = {Q8_0, BF16, Q5_0}, .extras = true},
        Layer{.experts = 3, .width = 2100, .inner = 37, .types = {BF16, BF16, F16}}}) {
    check_crowded(GetParam(), random, layer, {1, 6, 37});
  }
}

TEST_P(GpuConformance, AMixtureIsRightWithMoreExpertsThanAWarpHasLanes) {
  for (const int experts : {70, 260}) {
    check_crowded(GetParam(), random,
                  {.experts = experts,
                   .chosen = 8,
                   .width = 32,
                   .inner = 32,
                   .types = {Q4_0, Q4_0, Q8_0},
                   .renormalize = experts == 70},
                  {1, 4, GetParam().is_emulated ? 18 : 1100});
  }
}

TEST_P(CpuConformance, AQuantisedExpertGivesTheBitsThatItsOwnProductsGive) {
  constexpr int kRows = 11;
  Device device(GetParam());
  for (const std::array<DType, 3>& types :
       {std::array{MXFP4, MXFP4, MXFP4}, {Q4_K, Q4_K, Q6_K}, {Q8_0, BF16, Q5_0}}) {
    SCOPED_TRACE(info(types[0]).name);
    const Layer layer{.experts = 3, .chosen = 2, .width = 256, .inner = 256, .types = types};
    const Weights weights = random_weights(random, layer);
    const Floats in = random.floats(kRows * layer.width);
    // Row r gives all its weight to expert r % 3, and none to its second choice.
    Floats logits(kRows * 3, -1000);
    for (int row = 0; row < kRows; ++row) logits[row * 3 + row % 3] = 0;
    const Floats out = Mixture(device, layer, weights)(in, logits);

    for (int expert = 0; expert < 3; ++expert) {
      const auto linear = [&](const Part& part) {
        return Linear{device.load_matrix(part.matrices[expert])};
      };
      const op::GatedProject gate{kRows,
                                  device.load(in),
                                  {},
                                  linear(weights.gate),
                                  linear(weights.up),
                                  device.nans(in.size())};
      const op::Projection down{linear(weights.down), device.nans(in.size())};
      device.step(PlainStep(kRows).input(), gate, op::Project{kRows, gate.out, {}, {&down, 1}});
      const Floats expected = device.read(down.out, in.size());
      for (int row = expert; row < kRows; row += 3) {
        EXPECT_TRUE(identical(rows_of(out, 256, row, 1), rows_of(expected, 256, row, 1))) << row;
      }
    }
  }
}

TEST_P(CpuConformance, NeitherThreadsNorChunksNorRepackingChangeABitOfAMixture) {
  constexpr int kRows = 280;
  Device one(GetParam(), {.threads = 1});
  Device five(GetParam(), {.threads = 5});
  for (const std::array<DType, 3>& types : {std::array{MXFP4, MXFP4, MXFP4}, {Q4_0, BF16, Q8_0}}) {
    SCOPED_TRACE(info(types[0]).name);
    const Layer layer{
        .experts = 6, .chosen = 3, .width = 96, .inner = 96, .types = types, .extras = true};
    const Weights weights = random_weights(random, layer);
    const Floats in = random.floats(kRows * layer.width);
    Floats logits = random.floats(kRows * layer.experts);
    // One expert has more tokens than a task takes.
    for (int row = 0; row < kRows; ++row) logits[row * layer.experts + 4] = 1;
    const Floats whole = Mixture(one, layer, weights)(in, logits);
    for (const bool repack : {true, false}) {
      Mixture mix(five, layer, weights, repack);
      for (const int rows : {1, 2, 7, repack ? kRows : 33}) {
        const int first = random.between(0, kRows - rows);
        EXPECT_TRUE(identical(mix(rows_of(in, 96, first, rows), rows_of(logits, 6, first, rows)),
                              rows_of(whole, 96, first, rows)))
            << rows << " rows";
      }
    }
  }
}

// Experts whose results are constants, by their bias.
Floats mix_constants(Device& device, const Floats& constants, int chosen, const Floats& logits) {
  const Layer layer{.experts = static_cast<int>(constants.size()), .chosen = chosen, .width = 1};
  Random random(1);
  Weights weights = random_weights(random, layer);
  weights.down.bias = constants;
  return Mixture(device, layer, weights)(Floats(logits.size() / constants.size()), logits);
}

TEST_P(Conformance, TiesBetweenExpertsGoToTheLowerIndex) {
  Device device(GetParam());
  const Floats logits = {0, 0, 0, 0, 0, 1, 1, 1, 1, 0, 1, 1, -INFINITY, -INFINITY, -INFINITY, 0};
  EXPECT_TRUE(identical(mix_constants(device, {2, 4, 8, 16}, 2, logits), Floats{3, 6, 5, 16}));
}

TEST_P(Conformance, ExpertsAreAddedInRouterOrder) {
  Device device(GetParam());
  // The weights all round to a quarter. The 4 survives only if it comes after both large values.
  const Floats logits = {4e-20f, 2e-20f, 3e-20f, 0, 4e-20f, 3e-20f, 2e-20f, 0};
  EXPECT_TRUE(identical(mix_constants(device, {0x1p40f, 4, -0x1p40f, 0}, 4, logits), Floats{1, 0}));
}

TEST_P(Conformance, ARouterLogitThatIsNoNumberSpoilsOnlyItsOwnRow) {
  Device device(GetParam());
  const Floats logits = {NAN, NAN, NAN, 1, 2, NAN, NAN, 1, 2, 0, 3, 3};
  const Floats out = mix_constants(device, {2, 4, 8}, 2, logits);
  EXPECT_TRUE(std::isnan(out[0]) && std::isnan(out[1]) && std::isnan(out[2]));
  EXPECT_EQ(out[3], 6);
}

TEST_P(CpuConformance, AnExpertThatNoRowChoosesIsNeverRead) {
  const Layer layer;
  const Weights weights = random_weights(random, layer);
  const Floats in = random.floats(9 * layer.width);
  Floats logits = random.floats(9 * layer.experts);
  for (int row = 0; row < 9; ++row)
    logits[row * layer.experts] = logits[row * layer.experts + 3] = -2;

  Device device(GetParam());
  const auto without_two = [&](const Part& part) {
    std::vector<MatrixSource> sources;
    sources.reserve(layer.experts);
    for (const TestMatrix& matrix : part.matrices) sources.push_back(device.map(matrix));
    sources[0].bytes = sources[3].bytes = {};
    return device.load_stack(sources, false);
  };
  Mixture mix(device, layer, weights);
  mix.op.gate.matrices = without_two(weights.gate);
  mix.op.up.matrices = without_two(weights.up);
  mix.op.down.matrices = without_two(weights.down);
  EXPECT_TRUE(within(mix(in, logits), mixture(layer, weights, in, logits, Rounding::None)));
}

}  // namespace
}  // namespace weft
