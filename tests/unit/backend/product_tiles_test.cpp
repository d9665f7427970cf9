// A GPU's products: each format's layout, and each way of cutting a product into tiles.

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "base/float16.h"
#include "unit/backend/products.h"

namespace weft {
namespace {

using enum DType;

// A token that is 1 in one column and 0 in the others reads that column's weights.
TEST_P(GpuConformance, EveryWeightOfEveryFormatIsInItsPlaceAndRoundedAtMostOnce) {
  constexpr int kRows = 131;
  const int single_stride = GetParam().is_emulated ? 19 : 1;
  Device device(GetParam());
  for (const DType type : all_types()) {
    const int columns = info(type).block_elements == 256 ? 256 : 160;
    const TestMatrix matrix = power_of_two_matrix(random, type, kRows, columns);
    const Projection project(device, matrix);
    const bool in_integers = GetParam().quantises_activations && is_quantized(type);
    const bool may_round = GetParam().rounds_operands() && is_quantized(type) && !in_integers;
    const float one = in_integers ? 127 : 1;  // So that its scale is exact.
    for (const int tokens : {1, 8, columns}) {
      SCOPED_TRACE(testing::Message() << info(type).name << ", " << tokens << " at a time");
      for (int first = 0; first < columns; first += tokens == 1 ? single_stride : tokens) {
        Floats in(tokens * columns);
        for (int token = 0; token < tokens; ++token) in[token * columns + first + token] = one;
        const Floats out = project(in);
        Floats expected(out.size());
        for (int i = 0; i < tokens * kRows; ++i) {
          const float weight = one * matrix.weights[i % kRows * columns + first + i / kRows];
          expected[i] =
              may_round && out[i] != weight ? bf16_to_float(float_to_bf16(weight)) : weight;
        }
        ASSERT_TRUE(identical(out, expected)) << "from column " << first;
      }
    }
  }
}

// A block's minimum is its largest weight in size, so rounding it would swamp the small ones.
TEST_P(GpuConformance, AMinimumsRoundingDoesNotReachTheWeightsNearZero) {
  constexpr int kRows = 64;
  constexpr int kColumns = 256;
  Device device(GetParam());
  const Floats values = random.floats(kRows * kColumns);
  const TestMatrix matrix = kept_as(float_matrix(F32, kColumns, values), Q4_K);
  const Projection project(device, matrix);
  for (const int tokens : {8, 64}) {
    Floats in(tokens * kColumns);
    for (int token = 0; token < tokens; ++token) in[token * kColumns + token] = 1;
    const Floats out = project(in);
    for (int i = 0; i < tokens * kRows; ++i) {
      const float weight = matrix.weights[i % kRows * kColumns + i / kRows];
      constexpr float kLargestStep = 2.0f / 14;
      ASSERT_NEAR(out[i], weight, 0x1p-7f * (std::abs(weight) + kLargestStep)) << tokens;
    }
  }
}

struct Shape {
  int tokens;
  int rows;
  int columns;  // Rounded up to whole blocks.
};

constexpr int kDistinct = 16;

// Uneven rows, some out of the range of f16, whose root mean square is a power of two. They are
// still exact in 16 bits after a norm.
Floats inputs_for_a_norm(Random& random, int columns) {
  const int fifth = columns / 5;
  Floats values;
  for (int token = 0; token < kDistinct; ++token) {
    const float size = std::ldexp(1.0f, random.between(12, 18));
    for (int i = 0; i < columns; ++i) {
      const float share = i < 4 * fifth ? 0.5f : i < 5 * fifth ? 2 : 1;
      values.push_back((random.between(0, 1) ? size : -size) * share);
    }
  }
  return values;
}

// Each token is a random one of a few, so that the reference takes little time.
class Tokens {
 public:
  Tokens(Random& random, int count) : picks_(count) {
    for (int& pick : picks_) pick = random.between(0, kDistinct - 1);
    if (count <= kDistinct) std::iota(picks_.begin(), picks_.end(), 0);
  }

  // From a row for each distinct token to one for each token.
  template <class T>
  std::vector<T> spread(const std::vector<T>& values) const {
    std::vector<T> all;
    for (const int pick : picks_) {
      std::ranges::copy(rows_of(values, values.size() / kDistinct, pick, 1),
                        std::back_inserter(all));
    }
    return all;
  }

 private:
  std::vector<int> picks_;
};

std::string_view kernel_for(const BackendCase& backend, DType type, int tokens, int columns) {
  if (backend.quantises_activations && is_quantized(type)) {
    return tokens <= 8 ? "product.dot" : "product.dot_tiled";
  }
  if (backend.is_opencl && tokens <= 8) return "product.plain";
  if (!backend.rounds_operands()) return tokens <= 8 ? "product.plain" : "product.plain_tiled";
  if (tokens == 1 && columns % 4 == 0) return "product.single";
  if (tokens <= 8) return "product.few";
  return backend.matrix_units == gpu::MatrixUnits::Warp ? "product.tiled" : "product.warpgroup";
}

// Two matrices of one shape, used in each of the ways that models do.
class Products {
 public:
  Products(const BackendCase& backend, Random& random, DType type, const Shape& shape)
      : device(backend),
        random_(random),
        shape_(shape),
        after_a_norm_(backend.quantises_activations && is_quantized(type)
                          ? Rounding::ActivationBlocks
                          : Rounding::None),
        tokens_(random, shape.tokens),
        distinct_(exact_inputs(random, kDistinct, shape.columns, 32)),
        in_(device.load(tokens_.spread(distinct_))) {
    for (Factor& factor : factors_) {
      factor.matrix = exact_matrix(random, type, shape.rows, shape.columns);
      factor.bias = random.floats(shape.rows);
      factor.linear = {device.load_matrix(factor.matrix), device.load(factor.bias)};
    }
  }

  testing::AssertionResult accumulate() {
    std::vector<Bounded> expected = sums(0, distinct_);
    const Floats residual = random_.floats(expected.size());
    add_residual(expected, residual);
    const op::Projection projection{factors_[0].linear, device.load(residual)};
    run(op::Project{shape_.tokens, in_, {}, {&projection, 1}, true});
    return holds(projection.out, expected);
  }

  testing::AssertionResult share_a_norm_and_cap_one() {
    constexpr float kCap = 30;
    const Floats distinct = inputs_for_a_norm(random_, shape_.columns);
    Floats norm(shape_.columns);
    for (float& weight : norm) weight = random_.between(8, 32) / 16.0f;
    const op::Projection projections[] = {{factors_[0].linear, new_out()},
                                          {factors_[1].linear, new_out(), kCap}};
    run(op::Project{shape_.tokens,
                    device.load(tokens_.spread(distinct)),
                    {device.load(norm), kNormEpsilon},
                    projections});
    std::vector<Bounded> capped = sums(1, distinct, norm);
    for (Bounded& sum : capped) {  // A cap is never steeper than 1.
      sum.value = kCap * std::tanh(sum.value / kCap);
      sum.tolerance += 1e-6 * std::abs(sum.value);
    }
    const testing::AssertionResult first = holds(projections[0].out, sums(0, distinct, norm));
    return first ? holds(projections[1].out, capped) : first;
  }

  testing::AssertionResult gate() {
    std::vector<Bounded> expected = sums(1, distinct_);
    std::ranges::transform(sums(0, distinct_), expected, expected.begin(), silu_times);
    const op::GatedProject op{shape_.tokens,      in_,      {}, factors_[0].linear,
                              factors_[1].linear, new_out()};
    run(op);
    return holds(op.out, expected);
  }

  Device device;

 private:
  struct Factor {
    TestMatrix matrix;
    Floats bias;
    Linear linear;
  };

  std::vector<Bounded> sums(int factor, const Floats& distinct, const Floats& norm = {}) const {
    const Extras extras{norm, factors_[factor].bias};
    const Rounding rounding = norm.empty() ? Rounding::None : after_a_norm_;
    return tokens_.spread(product(factors_[factor].matrix, distinct, rounding, extras));
  }
  Buffer* new_out() { return device.nans(shape_.tokens * shape_.rows); }
  void run(const auto& op) { device.step(PlainStep(shape_.tokens).input(), op); }
  testing::AssertionResult holds(const Buffer* out, const std::vector<Bounded>& expected) {
    return within(device.read(out, expected.size()), expected);
  }

  Random& random_;
  Shape shape_;
  Rounding after_a_norm_;
  Tokens tokens_;
  Floats distinct_;
  const Buffer* in_;
  std::array<Factor, 2> factors_;
};

void check(const BackendCase& backend, Random& random, DType type, Shape shape) {
  const int block = info(type).block_elements;
  shape.columns = (shape.columns + block - 1) / block * block;
  SCOPED_TRACE(testing::Message() << info(type).name << ", " << shape.tokens << " tokens, "
                                  << shape.rows << " by " << shape.columns);
  Products products(backend, random, type, shape);
  EXPECT_TRUE(products.accumulate());
  EXPECT_TRUE(products.device.ran(kernel_for(backend, type, shape.tokens, shape.columns)));
  EXPECT_TRUE(products.share_a_norm_and_cap_one());
  EXPECT_TRUE(products.gate());
}

// The emulator has time for one type a shape, and takes them by turns.
void check(const BackendCase& backend, Random& random, const std::vector<Shape>& shapes) {
  const std::vector<DType> types = {BF16, Q4_0, Q4_K, F16, Q8_0, Q6_K, MXFP4};
  for (size_t i = 0; i < shapes.size(); ++i) {
    for (size_t turn = 0; turn < (backend.is_emulated ? 1 : 3); ++turn) {
      check(backend, random, types[(i + 2 * turn) % types.size()], shapes[i]);
    }
  }
}

TEST_P(GpuConformance, ProductsAreRightAtBothEdgesOfEachTileOfTokens) {
  std::vector<Shape> shapes;
  for (const int tokens : {1, 2, 8, 9, 32, 33, 64, 65, 128, 129, 256, 257}) {
    shapes.push_back({tokens, 135, 283});
  }
  check(GetParam(), random, shapes);
}

TEST_P(GpuConformance, ProductsAreRightWithManyTilesOfRows) {
  check(GetParam(), random, {{1, 1301, 160}, {7, 1153, 96}, {40, 640, 128}, {130, 515, 100}});
}

// Few rows leave most of the device idle, unless the columns are split between blocks.
TEST_P(GpuConformance, ProductsAreRightWithVeryLongRows) {
  check(GetParam(), random,
        {{1, 33, 14340},
         {8, 17, 4200},
         {2, 130, 4864},
         {1, 20, 4100},
         {19, 40, 4129},
         {70, 7, 2100}});
}

TEST_P(GpuConformance, ProductsAreRightAtTheSizesOfModels) {
  if (GetParam().is_emulated) GTEST_SKIP() << "too large to emulate";
  check(GetParam(), random,
        {{1, 2048, 2048},
         {5, 1024, 4096},
         {8, 20011, 256},
         {48, 2880, 1440},
         {200, 17001, 128},
         {1100, 4100, 640}});
}

}  // namespace
}  // namespace weft
