#include "base/float16.h"

#include <gtest/gtest.h>

#include <cmath>
#include <limits>

namespace weft {
namespace {

// A 16-bit format, by IEEE 754's definition.
struct Format {
  const char* name;
  int fraction_bits;
  int bias;
  float (*widen)(uint16_t);
  uint16_t (*narrow)(float);

  int infinity() const { return 0x7fff >> fraction_bits << fraction_bits; }

  // At infinity() this is the power of two that would come next.
  double magnitude(int bits) const {
    const int exponent = bits >> fraction_bits;
    const double fraction = std::ldexp(bits % (1 << fraction_bits), -fraction_bits);
    return exponent == 0 ? std::ldexp(fraction, 1 - bias)
                         : std::ldexp(1 + fraction, exponent - bias);
  }
};

constexpr Format kFormats[] = {{"f16", 10, 15, f16_to_float, float_to_f16},
                               {"bf16", 7, 127, bf16_to_float, float_to_bf16}};
constexpr int kSign = 0x8000;

TEST(Float16, EveryValueWidensExactly) {
  for (const Format& format : kFormats) {
    SCOPED_TRACE(format.name);
    for (int bits = 0; bits < 0x10000; ++bits) {
      const float wide = format.widen(bits);
      const int rest = bits & ~kSign;
      ASSERT_EQ(std::signbit(wide), bits >= kSign) << bits;
      if (rest < format.infinity()) {
        ASSERT_EQ(std::abs(wide), format.magnitude(rest)) << bits;
      } else {
        ASSERT_TRUE(rest == format.infinity() ? std::isinf(wide) : std::isnan(wide)) << bits;
      }
    }
  }
}

TEST(Float16, EveryGapIsSplitInTheMiddleWithTheTieGoingToEven) {
  for (const Format& format : kFormats) {
    SCOPED_TRACE(format.name);
    for (int low = 0; low < format.infinity(); ++low) {
      const auto value = static_cast<float>(format.magnitude(low));
      const auto middle =
          static_cast<float>((format.magnitude(low) + format.magnitude(low + 1)) / 2);
      for (const auto& [wide, expected] : {std::pair{value, low},
                                           {std::nextafter(value, 0.0f), low},
                                           {std::nextafter(value, INFINITY), low},
                                           {std::nextafter(middle, 0.0f), low},
                                           {middle, low + low % 2},
                                           {std::nextafter(middle, INFINITY), low + 1}}) {
        ASSERT_EQ(format.narrow(wide), expected) << wide;
        ASSERT_EQ(format.narrow(-wide), expected | kSign) << -wide;
      }
    }
  }
}

TEST(Float16, WhatIsTooLargeBecomesInfinite) {
  for (const Format& format : kFormats) {
    for (const float wide : {std::numeric_limits<float>::max(), INFINITY}) {
      EXPECT_EQ(format.narrow(wide), format.infinity()) << format.name;
      EXPECT_EQ(format.narrow(-wide), format.infinity() | kSign) << format.name;
    }
  }
}

TEST(Float16, ANanStaysOneWhereverItsBitsAre) {
  for (const Format& format : kFormats) {
    for (const uint32_t bits : {0x7f800001u, 0x7fc00000u, 0x7fffffffu, 0xff800001u, 0xffffffffu}) {
      EXPECT_GT(format.narrow(std::bit_cast<float>(bits)) & ~kSign, format.infinity())
          << format.name << " " << bits;
    }
  }
}

}  // namespace
}  // namespace weft
