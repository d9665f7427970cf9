// A GPU's products: each format's layout, and each way of cutting a product into tiles.

#include <algorithm>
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
    const bool may_round = GetParam().rounds_operands() && is_quantized(type);
    for (const int tokens : {1, 8, columns}) {
      SCOPED_TRACE(testing::Message() << info(type).name << ", " << tokens << " at a time");
      for (int first = 0; first < columns; first += tokens == 1 ? single_stride : tokens) {
        Floats in(tokens * columns);
        for (int token = 0; token < tokens; ++token) in[token * columns + first + token] = 1;
        const Floats out = project(in);
        Floats expected(out.size());
        for (int i = 0; i < tokens * kRows; ++i) {
          const float weight = matrix.weights[i % kRows * columns + first + i / kRows];
          expected[i] =
              may_round && out[i] != weight ? bf16_to_float(float_to_bf16(weight)) : weight;
        }
        ASSERT_TRUE(identical(out, expected)) << "from column " << first;
      }
    }
  }
}

struct Shape {
  int tokens;
  int rows;
  int columns;  // Rounded up to whole blocks.
};

// Each token is a random one of a few, so that the reference takes little time.
class Tokens {
 public:
  Tokens(Random& random, int count, int columns)
      : distinct(exact_inputs(random, kDistinct, columns, 32)), picks_(count) {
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

  const Floats distinct;

 private:
  static constexpr int kDistinct = 16;
  std::vector<int> picks_;
};

std::string_view kernel_for(const BackendCase& backend, int tokens, int columns) {
  if (!backend.rounds_operands()) return tokens <= 8 ? "product.plain" : "product.plain_tiled";
  if (tokens == 1 && columns % 4 == 0) return "product.single";
  if (tokens <= 8) return "product.few";
  return backend.matrix_units == gpu::MatrixUnits::Warp ? "product.tiled" : "product.warpgroup";
}

// As a model does it: with a bias and a residual, with a norm, and gated.
void check(const BackendCase& backend, Random& random, DType type, const Shape& shape) {
  const int block = info(type).block_elements;
  const int columns = (shape.columns + block - 1) / block * block;
  SCOPED_TRACE(testing::Message() << info(type).name << ", " << shape.tokens << " tokens, "
                                  << shape.rows << " by " << columns);
  Device device(backend);
  const Tokens tokens(random, shape.tokens, columns);
  const Floats in = tokens.spread(tokens.distinct);
  const TestMatrix matrix = exact_matrix(random, type, shape.rows, columns);
  const Extras biased{.bias = random.floats(shape.rows)};
  const std::vector<Bounded> sums =
      tokens.spread(product(matrix, tokens.distinct, Rounding::None, biased));

  std::vector<Bounded> expected = sums;
  const Floats residual = random.floats(expected.size());
  add_residual(expected, residual);
  EXPECT_TRUE(within(Projection(device, matrix, true, biased)(in, residual), expected));
  EXPECT_TRUE(device.ran(kernel_for(backend, shape.tokens, columns)));

  const Extras normed{.norm = random.floats(columns, 0.5, 2)};
  expected = tokens.spread(product(matrix, tokens.distinct, any_rounding(backend), normed));
  EXPECT_TRUE(within(Projection(device, matrix, true, normed)(in), expected)) << "with a norm";

  const TestMatrix up = exact_matrix(random, type, shape.rows, columns);
  expected = tokens.spread(product(up, tokens.distinct, Rounding::None));
  std::ranges::transform(sums, expected, expected.begin(), silu_times);
  const op::GatedProject op{.rows = shape.tokens,
                            .in = device.load(in),
                            .gate = {device.load_matrix(matrix), device.load(biased.bias)},
                            .up = {device.load_matrix(up)},
                            .out = device.nans(expected.size())};
  device.step(PlainStep(shape.tokens).input(), op);
  EXPECT_TRUE(within(device.read(op.out, expected.size()), expected)) << "gated";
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
        {{1, 33, 14337}, {8, 17, 4200}, {2, 130, 4864}, {19, 40, 4129}, {70, 7, 2100}});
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
