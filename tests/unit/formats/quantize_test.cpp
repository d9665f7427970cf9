#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>

#include "formats/convert.h"
#include "support/random.h"

namespace weft {
namespace {

using Floats = std::vector<float>;

constexpr DType kTargets[] = {DType::Q8_0, DType::Q4_0, DType::Q4_K};

// Over stale bytes, and at an odd address.
Floats round_trip(DType type, const Floats& values) {
  std::vector<std::byte> bytes(1 + byte_size(type, values.size()), std::byte{0xff});
  quantize(type, values, &bytes[1]);
  Floats result(values.size());
  dequantize(type, &bytes[1], result);
  return result;
}

// Bell-shaped, with another spread in each group of 32.
Floats weights(int count, float scale) {
  Random random(1);
  Floats values;
  while (std::ssize(values) < count) {
    const float spread = scale * random.uniform(0.3f, 1);
    for (int i = 0; i < 32; ++i) {
      const Floats parts = random.floats(4);
      values.push_back(spread * (parts[0] + parts[1] + parts[2] + parts[3]));
    }
  }
  return values;
}

double relative_rms_error(DType type, const Floats& values) {
  const Floats back = round_trip(type, values);
  double errors = 0;
  double squares = 0;
  for (size_t i = 0; i < values.size(); ++i) {
    errors += std::pow(back[i] - values[i], 2);
    squares += std::pow(values[i], 2);
  }
  return std::sqrt(errors / squares);
}

float extreme_of_group(const Floats& values, size_t index) {
  return std::ranges::max(std::span(values).subspan(index / 32 * 32, 32), {},
                          [](float value) { return std::abs(value); });
}

TEST(Quantize, EightBitsMissByAtMostHalfAStep) {
  for (const float scale : {0.02f, 1.0f, 1000.0f}) {
    const Floats values = weights(4096, scale);
    const Floats back = round_trip(DType::Q8_0, values);
    for (size_t i = 0; i < values.size(); ++i) {
      ASSERT_NEAR(back[i], values[i], std::abs(extreme_of_group(values, i)) / 127 * 0.501) << i;
    }
  }
}

TEST(Quantize, FourBitsMissByAtMostHalfAStepExceptOppositeTheExtreme) {
  for (const float scale : {0.02f, 1.0f, 1000.0f}) {
    const Floats values = weights(4096, scale);
    const Floats back = round_trip(DType::Q4_0, values);
    for (size_t i = 0; i < values.size(); ++i) {
      const float step = extreme_of_group(values, i) / -8;
      const double steps = values[i] / step > 7.49 ? 1.005 : 0.501;  // The codes end at 7.
      ASSERT_NEAR(back[i], values[i], steps * std::abs(step)) << i;
    }
  }
}

// Rounding to a step leaves an error of step / sqrt(12), and 16 levels span a range in 15 steps.
TEST(Quantize, TheKFormatBeatsPlainRoundingOverEachGroupsRange) {
  for (const float scale : {0.02f, 1.0f, 1000.0f}) {
    const Floats values = weights(16'384, scale);
    double errors = 0;
    double squares = 0;
    for (size_t i = 0; i < values.size(); ++i) {
      const auto [low, high] = std::ranges::minmax(std::span(values).subspan(i / 32 * 32, 32));
      errors += std::pow((high - low) / 15, 2) / 12;
      squares += std::pow(values[i], 2);
    }
    EXPECT_LT(relative_rms_error(DType::Q4_K, values), std::sqrt(errors / squares));
    EXPECT_LT(relative_rms_error(DType::Q4_K, values), relative_rms_error(DType::Q4_0, values));
  }
}

TEST(Quantize, ValuesOfOneSignAndConstantsSurvive) {
  for (const DType type : kTargets) {
    SCOPED_TRACE(info(type).name);
    for (const float sign : {1.0f, -1.0f}) {
      EXPECT_LT(relative_rms_error(type, Floats(256, 3 * sign)), 1e-3);
      // Half a step of the coarsest format, over the smallest value.
      EXPECT_LT(relative_rms_error(type, Random(1).floats(256, 2 * sign, 3 * sign)), 3.0 / 16 / 2);
    }
  }
}

TEST(Quantize, ZerosAndValuesBelowTheSmallestScaleBecomeZeros) {
  for (const DType type : kTargets) {
    for (const float scale : {0.0f, 1e-12f, 1e-42f}) {
      EXPECT_EQ(round_trip(type, weights(256, scale)), Floats(256)) << info(type).name << scale;
    }
  }
}

TEST(Quantize, AGroupOfZerosAmongOthersStaysZero) {
  Floats values = weights(256, 1);
  std::fill_n(&values[160], 32, 0.0f);
  for (const DType type : kTargets) {
    const Floats back = round_trip(type, values);
    EXPECT_EQ(Floats(&back[160], &back[192]), Floats(32)) << info(type).name;
  }
}

TEST(Quantize, ADamagedWeightDoesNotPassForANumberAndHarmsNoOtherBlock) {
  const Floats clean = weights(512, 1);
  for (const DType type : kTargets) {
    const Floats expected = round_trip(type, clean);
    for (const float bad : {NAN, INFINITY, -INFINITY}) {
      for (const int place : {0, 45, 255}) {
        SCOPED_TRACE(testing::Message() << info(type).name << ": " << bad << " at " << place);
        Floats values = clean;
        values[place] = bad;
        const Floats back = round_trip(type, values);
        EXPECT_FALSE(std::isfinite(back[place]));
        EXPECT_TRUE(std::equal(back.begin() + 256, back.end(), expected.begin() + 256));
      }
    }
  }
}

}  // namespace
}  // namespace weft
