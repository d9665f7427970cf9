#include <algorithm>
#include <cmath>

#include "unit/backend/products.h"

namespace weft {
namespace {

using enum DType;

constexpr int kOddRows = 70;  // No whole number of panels, and more than the tallest strip.

// Enough for every set of kernels to unpack weights once for all tokens, with a part tile left.
constexpr int kManyTokens = 67;

// A few blocks, and a part of one where the type allows it.
int short_width(DType type) {
  if (!is_quantized(type)) return 77;
  return info(type).block_elements == 32 ? 96 : 512;
}

// Some tokens by themselves, against the same ones in a larger batch and against their reference.
testing::AssertionResult agrees(const BackendCase& backend, const Floats& alone,
                                std::span<const float> in_batch,
                                std::span<const Bounded> expected) {
  return backend.is_batch_invariant() ? identical(alone, in_batch) : within(alone, expected);
}

TEST_P(Conformance, ProjectIsRightAndTheSameForEveryTypeAndTokenCount) {
  Device device(GetParam());
  for (const DType type : all_types()) {
    SCOPED_TRACE(info(type).name);
    const TestMatrix matrix =
        unrounded_matrix(GetParam(), random, type, kOddRows, short_width(type));
    const Floats in = exact_inputs(random, kManyTokens, matrix);
    const Projection project(device, matrix);
    const Floats whole = project(in);
    const std::vector<Bounded> expected = product(matrix, in, Rounding::None);
    ASSERT_TRUE(within(whole, expected));
    for (const int tokens : {1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 16, 17, 25, 31, 32, 33}) {
      const int first = random.between(0, kManyTokens - tokens);
      EXPECT_TRUE(agrees(GetParam(), project(rows_of(in, matrix.columns, first, tokens)),
                         rows_of(whole, kOddRows, first, tokens),
                         rows_of(expected, kOddRows, first, tokens)))
          << tokens << " tokens";
    }
  }
}

TEST_P(Conformance, ProjectIsRightForMoreTokensThanOneTaskTakes) {
  Device device(GetParam());
  for (const DType type : all_types()) {
    SCOPED_TRACE(info(type).name);
    const TestMatrix matrix =
        unrounded_matrix(GetParam(), random, type, 19, std::min(short_width(type), 256));
    const Floats in = exact_inputs(random, 300, matrix);
    EXPECT_TRUE(within(Projection(device, matrix)(in), product(matrix, in, Rounding::None)));
  }
}

TEST_P(Conformance, ProjectIsRightAndTheSameForLongRows) {
  Device device(GetParam());
  for (const DType type : all_types()) {
    SCOPED_TRACE(info(type).name);
    // A prime number of blocks, so that the last stretch is shorter than the others.
    const int columns = !is_quantized(type) ? 1171 : info(type).block_elements == 32 ? 2144 : 1792;
    const TestMatrix matrix = unrounded_matrix(GetParam(), random, type, 9, columns);
    const Floats in = exact_inputs(random, kManyTokens, matrix);
    const Projection project(device, matrix);
    const Floats whole = project(in);
    const std::vector<Bounded> expected = product(matrix, in, Rounding::None);
    EXPECT_TRUE(within(whole, expected));
    EXPECT_TRUE(agrees(GetParam(), project(rows_of(in, columns, 5, 1)), rows_of(whole, 9, 5, 1),
                       rows_of(expected, 9, 5, 1)));
  }
}

TEST_P(Conformance, ProjectTakesAnyNumberOfRowsAndOfFloatColumns) {
  Device device(GetParam());
  const auto check = [&](DType type, int rows, int columns) {
    const TestMatrix matrix = unrounded_matrix(GetParam(), random, type, rows, columns);
    const Floats in = exact_inputs(random, 3, matrix);
    EXPECT_TRUE(within(Projection(device, matrix)(in), product(matrix, in, Rounding::None)))
        << info(type).name << ", " << rows << " by " << columns;
  };
  for (const int size : {1, 2, 7, 15, 16, 17, 31, 32, 33, 63, 64, 65, 129}) {
    for (const DType type : {F32, F16, BF16}) check(type, 5, size);
    for (const DType type : {F16, Q4_0, Q5_K}) check(type, size, 256);
  }
}

TEST_P(Conformance, ExtremeCodesSubScalesAndActivationsOverflowNoSum) {
  constexpr int kColumns = 512;
  constexpr int kTokens = 25;
  Floats in;
  for (int token = 0; token < kTokens; ++token) {
    const int period = 2 << (token / 2 % 10);  // The longest keep one sign all along the row.
    const float first = token % 2 == 0 ? 127 : -127;
    for (int i = 0; i < kColumns; ++i) in.push_back(i % period < period / 2 ? first : -first);
  }
  Device device(GetParam());
  for (const DType type : all_types()) {
    if (!is_quantized(type)) continue;
    SCOPED_TRACE(info(type).name);
    const TestMatrix matrix = extreme_matrix(type, kColumns);
    const std::vector<Bounded> expected = product(matrix, in, weight_rounding(GetParam()));
    const Projection project(device, matrix);
    EXPECT_TRUE(within(project(in), expected));
    EXPECT_TRUE(within(project(rows_of(in, kColumns, 18, 2)), rows_of(expected, 25, 18, 2)));
  }
}

TEST_P(Conformance, RandomActivationsLoseNoMoreThanTheirRounding) {
  Device device(GetParam());
  for (const DType type : all_types()) {
    SCOPED_TRACE(info(type).name);
    const TestMatrix matrix = random_matrix(random, type, 19, short_width(type));
    const Floats in = random.floats(5 * matrix.columns, -30, 30);
    EXPECT_TRUE(
        within(Projection(device, matrix)(in), product(matrix, in, any_rounding(GetParam()))));
  }
}

// With one term in each sum, the bound is too tight for truncation to pass.
TEST_P(Conformance, ActivationsAreRoundedToNearest) {
  Floats identity(64 * 64);
  for (int i = 0; i < 64; ++i) identity[i * 64 + i] = 1;
  const TestMatrix floats = float_matrix(BF16, 64, identity);
  const Floats in = random.floats(7 * 64);
  Device device(GetParam());
  for (const TestMatrix& matrix : {floats, kept_as(floats, Q8_0), kept_as(floats, Q4_0)}) {
    EXPECT_TRUE(
        within(Projection(device, matrix)(in), product(matrix, in, any_rounding(GetParam()))))
        << info(matrix.keep_as).name;
  }
}

TEST_P(Conformance, Float32ModeRoundsNoActivationForAnyType) {
  Device device(GetParam(), {.threads = 2, .float32 = true});
  for (const DType type : all_types()) {
    SCOPED_TRACE(info(type).name);
    const TestMatrix matrix = random_matrix(random, type, 19, short_width(type));
    const Floats in = random.floats((type == BF16 ? kManyTokens : 3) * matrix.columns);
    const Floats repacked = Projection(device, matrix)(in);
    EXPECT_TRUE(within(repacked, product(matrix, in, Rounding::None)));
    EXPECT_TRUE(identical(Projection(device, matrix, false)(in), repacked));
  }
  EXPECT_TRUE(device.ran("product.plain"));
}

TEST_P(Conformance, NeitherThreadsNorRepackingChangeABitOfAProduct) {
  Device one(GetParam(), {.threads = 1});
  Device five(GetParam(), {.threads = 5});
  for (const DType type : all_types()) {
    const TestMatrix matrix =
        random_matrix(random, type, kOddRows, std::min(short_width(type), 256));
    const Extras extras{random.floats(matrix.columns), random.floats(kOddRows)};
    const Projection alone(one, matrix, true, extras);
    const Projection repacked(five, matrix, true, extras);
    const Projection in_place(five, matrix, false, extras);
    for (const int tokens : {1, type == Q4_0 ? 300 : 9}) {
      SCOPED_TRACE(testing::Message() << info(type).name << ", " << tokens << " tokens");
      const Floats in = random.floats(tokens * matrix.columns);
      const Floats expected = alone(in);
      EXPECT_TRUE(identical(repacked(in), expected));
      EXPECT_TRUE(identical(in_place(in), expected));
    }
  }
}

TEST_P(CpuConformance, ManyThreadsShareAFewStripsAndChangeNoBit) {
  Device one(GetParam(), {.threads = 1});
  Device many(GetParam(), {.threads = 64});
  for (const DType type : {F16, BF16, Q8_0, Q4_K, Q6_K}) {
    const TestMatrix matrix = random_matrix(random, type, kOddRows, 256);
    const Extras extras{random.floats(matrix.columns), random.floats(kOddRows)};
    const Projection alone(one, matrix, true, extras);
    const Projection shared(many, matrix, true, extras);
    for (const int tokens : {1, 2, 3, 5, 20}) {
      SCOPED_TRACE(testing::Message() << info(type).name << ", " << tokens << " tokens");
      const Floats in = random.floats(tokens * matrix.columns);
      const Floats residual = random.floats(tokens * kOddRows);
      EXPECT_TRUE(identical(shared(in, residual), alone(in, residual)));
    }
  }
}

TEST_P(Conformance, ANanSpoilsAllOfItsOwnTokenAndNothingOfAnother) {
  Device device(GetParam());
  for (const DType type : all_types()) {
    SCOPED_TRACE(info(type).name);
    const TestMatrix matrix = random_matrix(random, type, 5, short_width(type));
    const Projection project(device, matrix);
    Floats in = random.floats(3 * matrix.columns);
    std::fill_n(in.begin(), matrix.columns, 0.0f);
    const Floats clean = project(in);
    in[matrix.columns + 41] = NAN;
    const Floats out = project(in);
    EXPECT_TRUE(identical(rows_of(out, 5, 0, 1), Floats(5)));
    EXPECT_TRUE(std::ranges::all_of(rows_of(out, 5, 1, 1), [](float x) { return std::isnan(x); }));
    EXPECT_TRUE(identical(rows_of(out, 5, 2, 1), rows_of(clean, 5, 2, 1)));
  }
}

TEST_P(Conformance, ProjectNormalisesAddsTheBiasAndAccumulates) {
  Device device(GetParam());
  for (const DType type : {F32, F16, BF16, Q8_0, Q4_K}) {
    const TestMatrix matrix =
        unrounded_matrix(GetParam(), random, type, kOddRows, short_width(type));
    const Extras extras{random.floats(matrix.columns, 0.5, 2), random.floats(kOddRows, -9, 9)};
    const Projection project(device, matrix, true, extras);
    for (const int tokens : {1, 2, 7}) {
      SCOPED_TRACE(testing::Message() << info(type).name << ", " << tokens << " tokens");
      const Floats in = random.floats(tokens * matrix.columns);
      std::vector<Bounded> expected = product(matrix, in, any_rounding(GetParam()), extras);
      EXPECT_TRUE(within(project(in), expected));

      const Floats residual = random.floats(tokens * kOddRows, -9, 9);
      add_residual(expected, residual);
      EXPECT_TRUE(within(project(in, residual), expected));
    }
  }
}

TEST_P(Conformance, OneProjectMayMixTypesHeightsAndRepacking) {
  constexpr int kHeights[] = {kOddRows, 5, 33, 1};
  const std::vector<std::vector<DType>> mixes = {{Q4_K, Q4_K, Q6_K}, {Q5_0, BF16, Q5_0},
                                                 {F16, Q8_0, Q8_0},  {Q2_K, F32, MXFP4},
                                                 {Q4_1, Q4_0},       {Q8_0, F32, Q8_0, F32}};
  Device device(GetParam());
  for (const std::vector<DType>& mix : mixes) {
    for (const int tokens : {1, 2, &mix == &mixes[1] ? 270 : 13}) {
      const Floats in = exact_inputs(random, tokens, 256, 256);
      std::vector<op::Projection> projections;
      std::vector<std::vector<Bounded>> expected;
      for (size_t i = 0; i < mix.size(); ++i) {
        const TestMatrix matrix = unrounded_matrix(GetParam(), random, mix[i], kHeights[i], 256);
        const Extras extras{.bias = random.floats(i == 0 ? 0 : matrix.rows)};
        projections.push_back({{device.load_matrix(matrix, i != 1), device.load(extras.bias)},
                               device.nans(tokens * matrix.rows)});
        expected.push_back(product(matrix, in, Rounding::None, extras));
      }
      device.step(PlainStep(tokens).input(), op::Project{tokens, device.load(in), {}, projections});
      for (size_t i = 0; i < mix.size(); ++i) {
        EXPECT_TRUE(within(device.read(projections[i].out, expected[i].size()), expected[i]))
            << info(mix[i]).name << " in place " << i << ", " << tokens << " tokens";
      }
    }
  }
}

TEST_P(Conformance, GatedProjectIsSiluOfTheGateTimesUp) {
  struct Case {
    DType gate;
    DType up;
    int tokens;
    bool norm;
    float bias;  // Large ones reach where an exponential overflows.
  };
  Device device(GetParam());
  for (const Case& test : {Case{F32, F32, 1, true, 1}, Case{F16, F32, 9, true, 300},
                           Case{BF16, BF16, 33, false, 0}, Case{Q4_K, Q6_K, 2, false, 1},
                           Case{Q8_0, Q8_0, 5, true, 0}, Case{Q4_0, F16, 270, false, 1}}) {
    SCOPED_TRACE(testing::Message() << info(test.gate).name << " and " << info(test.up).name);
    const int columns = short_width(test.gate);
    const Floats in = exact_inputs(random, test.tokens, columns, 256);
    const Floats norm = random.floats(test.norm ? columns : 0, 0.5, 2);
    std::vector<Linear> linears;
    std::vector<std::vector<Bounded>> products;
    for (const DType type : {test.gate, test.up}) {
      const TestMatrix matrix = unrounded_matrix(GetParam(), random, type, kOddRows, columns);
      const Floats bias = random.floats(test.bias > 0 ? kOddRows : 0, -test.bias, test.bias);
      linears.push_back({device.load_matrix(matrix), device.load(bias)});
      products.push_back(
          product(matrix, in, test.norm ? any_rounding(GetParam()) : Rounding::None, {norm, bias}));
    }
    std::vector<Bounded> expected(products[0].size());
    std::ranges::transform(products[0], products[1], expected.begin(), silu_times);

    Buffer* out = device.nans(expected.size());
    device.step(PlainStep(test.tokens).input(), op::GatedProject{test.tokens,
                                                                 device.load(in),
                                                                 {device.load(norm), kNormEpsilon},
                                                                 linears[0],
                                                                 linears[1],
                                                                 out});
    EXPECT_TRUE(within(device.read(out, expected.size()), expected));
  }
}

TEST_P(Conformance, AProductOfNoRowsWritesNothing) {
  Device device(GetParam());
  const Linear linear{device.load_matrix(random_matrix(random, Q4_0, 8, 32))};
  const Floats before = random.floats(8);
  const op::Projection projection{linear, device.load(before)};
  const Buffer* in = device.nans(32);
  device.step(PlainStep(1).input(), op::Project{0, in, {}, {&projection, 1}},
              op::GatedProject{0, in, {}, linear, linear, projection.out});
  EXPECT_TRUE(identical(device.read(projection.out, 8), before));
}

TEST_P(Conformance, InterleavedHeadsComeOutInOrder) {
  Device device(GetParam());
  for (const DType type : {BF16, Q4_0, Q6_K}) {
    const TestMatrix matrix =
        interleaved(unrounded_matrix(GetParam(), random, type, 3 * 48, 256), 48);
    const Floats in = exact_inputs(random, 3, matrix);
    const std::vector<Bounded> expected = product(matrix, in, Rounding::None);
    for (const bool repack : {true, false}) {
      EXPECT_TRUE(within(Projection(device, matrix, repack)(in), expected)) << info(type).name;
    }
  }
}

TEST_P(Conformance, AMatrixMayBeSomeRowsOfATensorThatIsTransposedOrHasItsScalesApart) {
  Device device(GetParam());
  const auto check = [&](const TestMatrix& matrix) {
    const Floats in = exact_inputs(random, 3, matrix);
    const std::vector<Bounded> expected = product(matrix, in, weight_rounding(GetParam()));
    for (const bool repack : {true, false}) {
      EXPECT_TRUE(within(Projection(device, matrix, repack)(in), expected))
          << info(matrix.type).name << " kept as " << info(matrix.keep_as).name;
    }
  };
  for (const RowRuns runs : {RowRuns{}, {70, 1, 1}, {0, 1, 2}, {1, 1, 2}, {16, 16, 32}}) {
    SCOPED_TRACE(testing::Message() << runs.first << ", " << runs.length << " of " << runs.period);
    const auto tensor = [&](DType type) {
      return unrounded_matrix(GetParam(), random, type, 160, 96);
    };
    check(some_rows(tensor(Q4_0), runs, kOddRows));
    check(some_rows(with_split_scales(tensor(MXFP4)), runs, kOddRows));
    check(
        some_rows(transposed(unrounded_matrix(GetParam(), random, F32, 160, 77)), runs, kOddRows));
    check(some_rows(transposed(tensor(BF16)), runs, kOddRows));
    check(kept_as(some_rows(transposed(tensor(F16)), runs, kOddRows), Q8_0));
  }
}

TEST_P(Conformance, AMatrixQuantisedAtLoadHasTheWeightsThatQuantizeGives) {
  for (const bool float32 : {false, true}) {
    Device device(GetParam(), {.threads = 2, .float32 = float32});
    for (const auto& [stored, kept] : {std::pair{F32, Q8_0}, {F16, Q4_0}, {BF16, Q4_K}}) {
      const TestMatrix matrix = kept_as(random_matrix(random, stored, 35, 512), kept);
      const Floats in = exact_inputs(random, 3, matrix);
      EXPECT_TRUE(
          within(Projection(device, matrix)(in),
                 product(matrix, in, float32 ? Rounding::None : weight_rounding(GetParam()))))
          << info(kept).name << (float32 ? " in float32" : "");
    }
  }
}

}  // namespace
}  // namespace weft
