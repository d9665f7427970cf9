#include "cache/tiers/host_tier.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <random>
#include <vector>

namespace weft {
namespace {

using Bytes = std::vector<std::byte>;

Bytes filled(size_t size, uint64_t value) { return Bytes(size, static_cast<std::byte>(value)); }

TEST(HostTier, KeepsItsOwnCopyUnderBothHalvesOfTheKey) {
  const auto tier = make_host_tier(100);
  Bytes bytes = filled(10, 1);
  tier->store({1, 2}, bytes);
  bytes = filled(10, 0);
  EXPECT_FALSE(tier->load({2, 1}, bytes));
  EXPECT_FALSE(tier->touch({1, 3}));
  EXPECT_FALSE(tier->contains({0, 2}));
  EXPECT_TRUE(tier->load({1, 2}, bytes));
  EXPECT_EQ(bytes, filled(10, 1));
}

TEST(HostTier, DropsAnEntryThatIsAskedForAtAnotherSize) {
  const auto tier = make_host_tier(100);
  tier->store({0, 1}, filled(10, 1));
  Bytes longer(11);
  EXPECT_FALSE(tier->load({0, 1}, longer));
  EXPECT_FALSE(tier->contains({0, 1}));
}

TEST(HostTier, EvictsNothingForAnEntryThatCanNeverFit) {
  const auto tier = make_host_tier(100);
  tier->store({0, 1}, filled(100, 1));
  testing::internal::CaptureStderr();
  tier->store({0, 2}, filled(101, 2));
  tier->store({0, 3}, filled(101, 3));
  EXPECT_EQ(std::ranges::count(testing::internal::GetCapturedStderr(), '\n'), 1);
  EXPECT_TRUE(tier->contains({0, 1}));
  EXPECT_FALSE(tier->contains({0, 2}));
}

TEST(HostTier, HoldsExactlyTheMostRecentlyUsedEntriesThatFit) {
  constexpr uint64_t kCapacity = 100;
  constexpr uint64_t kKeys = 12;
  const auto size_of = [](uint64_t key) { return 10 * (1 + key % 3); };
  const auto tier = make_host_tier(kCapacity);
  std::vector<uint64_t> newest_first;
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed)
  for (int step = 0; step < 2000; ++step) {
    const uint64_t key = random() % kKeys;
    bool is_held = std::erase(newest_first, key) > 0;
    Bytes bytes(size_of(key));
    if (const int action = random() % 3; action == 0) {
      tier->store({0, key}, filled(size_of(key), key));
      is_held = true;
    } else if (action == 1) {
      ASSERT_EQ(tier->touch({0, key}), is_held);
    } else {
      ASSERT_EQ(tier->load({0, key}, bytes), is_held);
      ASSERT_EQ(bytes, filled(size_of(key), is_held ? key : 0));
    }
    if (is_held) newest_first.insert(newest_first.begin(), key);
    uint64_t total = 0;
    std::erase_if(newest_first,
                  [&](uint64_t held) { return (total += size_of(held)) > kCapacity; });
    for (uint64_t other = 0; other < kKeys; ++other) {
      ASSERT_EQ(tier->contains({0, other}), std::ranges::count(newest_first, other) > 0);
    }
  }
}

}  // namespace
}  // namespace weft
