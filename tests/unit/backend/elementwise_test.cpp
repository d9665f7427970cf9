// What is done to each value after a product or between two: caps, gatings and Add.

#include <algorithm>
#include <cmath>

#include "unit/backend/conformance.h"

namespace weft {
namespace {

constexpr int kOddWidth = 70;  // No whole number of vectors or of strips.
constexpr Gating kGatings[] = {
    {}, {Gating::Kind::GeluTanh}, {Gating::Kind::ClampedSilu, 1.702f, 7}};

// Column i of the result is column i + shift of the input, exactly.
Linear rotation(Device& device, int shift) {
  Floats weights(kOddWidth * kOddWidth);
  for (int i = 0; i < kOddWidth; ++i) weights[i * kOddWidth + (i + shift) % kOddWidth] = 1;
  return {device.load_matrix(float_matrix(DType::F32, kOddWidth, weights))};
}

// Of both signs, from a thousandth to where exponentials overflow.
Floats of_all_sizes(Random& random, int count) {
  Floats values = random.floats(count);
  for (float& value : values) value = std::ldexp(value, random.between(-10, 9));
  return values;
}

TEST_P(Conformance, ASoftCapIsAsExactForSmallValuesAsForLargeOnes) {
  constexpr int kTokens = 9;
  Device device(GetParam());
  const Floats in = of_all_sizes(random, kTokens * kOddWidth);
  const op::Projection projections[] = {{rotation(device, 0), device.nans(in.size()), 30},
                                        {rotation(device, 0), device.nans(in.size())},
                                        {rotation(device, 0), device.nans(in.size()), 0.5f}};
  device.step(PlainStep(kTokens).input(), op::Project{kTokens, device.load(in), {}, projections});
  for (const auto& [linear, out, cap] : projections) {
    std::vector<Bounded> expected;
    for (const double x : in) {
      const double value = cap > 0 ? cap * std::tanh(x / cap) : x;
      expected.push_back({value, 1e-6 * std::abs(value)});
    }
    EXPECT_TRUE(within(device.read(out, in.size()), expected)) << cap;
  }
}

TEST_P(Conformance, EachGatingIsRightWithAnUpThatIsProjectedOrGiven) {
  constexpr int kTokens = 270;  // More than one task takes.
  constexpr int kGivenWidth = 3 * kOddWidth;
  Device device(GetParam());
  const Floats in = of_all_sizes(random, kTokens * kOddWidth);
  Floats given(kTokens * kGivenWidth, NAN);
  for (int i = 0; i < kTokens * kOddWidth; ++i) {
    given[i / kOddWidth * kGivenWidth + kOddWidth + i % kOddWidth] =
        in[i - i % kOddWidth + (i + 1) % kOddWidth];
  }
  for (const Gating& gating : kGatings) {
    SCOPED_TRACE(static_cast<int>(gating.kind));
    std::vector<Bounded> expected;
    for (int i = 0; i < kTokens * kOddWidth; ++i) {
      const double up = in[i - i % kOddWidth + (i + 1) % kOddWidth];
      const double value = gated(gating, in[i], up);
      expected.push_back({value, 1e-6 * std::abs(value) + 1e-7 * (std::abs(up) + 1)});
    }
    op::GatedProject op{kTokens,
                        device.load(in),
                        {},
                        rotation(device, 0),
                        rotation(device, 1),
                        device.nans(in.size()),
                        gating};
    device.step(PlainStep(kTokens).input(), op);
    const Floats projected = device.read(op.out, in.size());
    EXPECT_TRUE(within(projected, expected));

    op.up = {};
    op.given_up = {device.load(given), kGivenWidth, kOddWidth};
    op.out = device.nans(in.size());
    device.step(PlainStep(kTokens).input(), op);
    EXPECT_TRUE(identical(device.read(op.out, in.size()), projected));
  }
}

TEST_P(Conformance, AddIsRightWithAnyOfItsPartsInPlaceOrNotAndForAnyThreads) {
  constexpr int kRows = 500;  // Enough for several tasks.
  constexpr float kEpsilon = 0.05f;
  Device device(GetParam(), {.threads = 3});
  Device single(GetParam(), {.threads = 1});
  for (int parts = 0; parts < 8; ++parts) {
    SCOPED_TRACE(parts);
    const Floats in = random.floats(kRows * kOddWidth);
    const Floats base = random.floats(parts & 1 ? in.size() : 0);
    const Floats norm = random.floats(parts & 2 ? kOddWidth : 0, 0.5, 2);
    const Floats gate = random.floats(parts & 4 ? kRows : 0, -5, 5);
    std::vector<double> expected;
    for (int row = 0; row < kRows; ++row) {
      for (const double x : normalised(rows_of(in, kOddWidth, row, 1), norm, kEpsilon)) {
        const double start = base.empty() ? 0 : base[expected.size()];
        expected.push_back((start + x * (gate.empty() ? 1 : sigmoid(gate[row]))) * 0.75);
      }
    }

    enum Target { Elsewhere, In, Base };
    const auto add = [&](Device& on, int rows, Target target) {
      Buffer* const buffers[] = {on.nans(in.size()), on.load(in), on.load(base)};
      on.step(PlainStep(1).input(), op::Add{rows,
                                            kOddWidth,
                                            buffers[Base],
                                            buffers[In],
                                            {on.load(norm), kEpsilon},
                                            buffers[target],
                                            on.load(gate),
                                            0.75f});
      return on.read(buffers[target], in.size());
    };
    const Floats out = add(device, kRows, Elsewhere);
    EXPECT_TRUE(within(out, roughly(expected, 1e-6)));
    EXPECT_TRUE(identical(add(single, kRows, In), out));
    if (base.empty()) continue;
    Floats first_rows = base;
    std::copy_n(out.begin(), 3 * kOddWidth, first_rows.begin());
    EXPECT_TRUE(identical(add(device, 3, Base), first_rows));
  }
}

}  // namespace
}  // namespace weft
