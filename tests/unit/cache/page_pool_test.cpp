#include "cache/page_pool.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <set>

#include "support/random.h"

namespace weft {
namespace {

TEST(PagePool, ATableGrowsByOnePageALayerForEachBlockBegun) {
  PagePool pool(5, 3);
  BlockTable table;
  for (const auto& [tokens, blocks] : {std::pair{0, 0},
                                       {1, 1},
                                       {kPageTokens, 1},
                                       {kPageTokens + 1, 2},
                                       {1, 2},
                                       {5 * kPageTokens, 5}}) {
    pool.grow(table, tokens);
    EXPECT_EQ(std::ssize(table), 3 * blocks) << tokens;
    EXPECT_EQ(pool.free_slots(), 5 - blocks) << tokens;
  }
}

TEST(PagePool, ReleasingEmptiesTheTableSoThatASecondTimeFreesNothing) {
  PagePool pool(4, 2);
  BlockTable table;
  pool.grow(table, 3 * kPageTokens);
  for (int time = 0; time < 2; ++time) {
    pool.release(table);
    EXPECT_TRUE(table.empty());
    EXPECT_EQ(pool.free_slots(), 4);
  }
}

TEST(PagePool, NoPageIsSharedMovedOrLostAndNoMoreAreTouchedThanWereEverInUse) {
  constexpr int kSlots = 40;
  for (const int layers : {1, 3}) {
    Random random(layers);
    PagePool pool(kSlots, layers);
    std::vector<BlockTable> tables(6);
    size_t most_in_use = 0;
    for (int turn = 0; turn < 1000; ++turn) {
      BlockTable& table = tables[random.between(0, 5)];
      const BlockTable before = table;
      if (random.between(0, 3) == 0) {
        pool.release(table);
      } else {
        const int blocks = static_cast<int>(table.size()) / layers + std::min(pool.free_slots(), 4);
        pool.grow(table, random.between(0, blocks * kPageTokens));
        ASSERT_TRUE(std::equal(before.begin(), before.end(), table.begin()));
      }

      std::set<PageId> in_use;
      for (const BlockTable& each : tables) {
        for (const PageId page : each) ASSERT_TRUE(in_use.insert(page).second);
      }
      ASSERT_EQ(std::ssize(in_use), (kSlots - pool.free_slots()) * layers);
      most_in_use = std::max(most_in_use, in_use.size());
      for (const PageId page : in_use) ASSERT_LT(static_cast<size_t>(page), most_in_use);
    }
  }
}

}  // namespace
}  // namespace weft
