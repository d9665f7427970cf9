#include "base/sha256.h"

#include <fmt/format.h>
#include <gtest/gtest.h>

namespace weft {
namespace {

Sha256 sha256_of(std::string_view text) { return sha256(std::as_bytes(std::span(text))); }

TEST(Sha256, GivesTheDigestOfTheStandardsExample) {
  EXPECT_EQ(fmt::format("{:02x}", fmt::join(sha256_of("abc"), "")),
            "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad");
}

TEST(Sha256, DigestsThatDifferInTheirLastByteAreNotEqual) {
  Sha256 other = sha256_of("abc");
  EXPECT_TRUE(equal_in_constant_time(other, sha256_of("abc")));
  other.back() ^= 1;
  EXPECT_FALSE(equal_in_constant_time(other, sha256_of("abc")));
}

}  // namespace
}  // namespace weft
