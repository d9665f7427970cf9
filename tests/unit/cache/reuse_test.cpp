#include <fstream>

#include "cache/tiers/disk_tier.h"
#include "cache/tiers/host_tier.h"
#include "rig.h"
#include "support/temp_folder.h"

namespace weft {
namespace {

constexpr size_t kPool = 1 << 20;

std::vector<LayerNeeds> windowed_model() {
  return {window_layer(kWindow), window_layer(kWindow), full_layer()};
}

struct Model {
  const char* name;
  std::vector<LayerNeeds> layers;
};

void PrintTo(const Model& model, std::ostream* out) { *out << model.name; }

class Reuse : public testing::TestWithParam<Model> {};

TEST_P(Reuse, RepeatsTurnsAndNewQuestionsHitAtEveryLength) {
  for (int length = 600; length < 600 + kBlock; ++length) {
    Rig rig(GetParam().layers, {}, kPool);
    const std::vector<TokenId> system = story(0, length);
    const std::vector<TokenId> prompt = system + story(1, 300);
    const std::vector<ForkPoint> forks = {{length}, {length + 299}};
    EXPECT_EQ(rig.serve(prompt + story(2, 250), forks), 0);
    EXPECT_EQ(rig.serve(prompt, forks), length + 299);
    EXPECT_EQ(rig.serve(prompt + story(2, 250) + story(3, 10)), length + 550);
    EXPECT_EQ(rig.serve(system + story(4, 50)), length);
    rig.expect_no_leak();
  }
}

TEST_P(Reuse, WithoutPartialReuseHitsAreWholeBlocks) {
  for (int length = 600; length < 600 + kBlock; ++length) {
    Rig rig(GetParam().layers, {.partial_reuse = false}, kPool);
    rig.serve(story(0, length + 400), {{length - 1}});
    EXPECT_EQ(rig.serve(story(0, length)), (length - 1) / kBlock * kBlock);
  }
}

TEST_P(Reuse, ANewForkCostsAtMostAStrideAndThenNothing) {
  constexpr int kStride = 512;
  for (const int fork : {700, 1023, 1024, 1025, 1400, 2500}) {
    Rig rig(GetParam().layers, {.stride = kStride}, kPool);
    rig.serve(story(0, 3000));
    EXPECT_GT(rig.serve(story(0, fork) + story(1, 400)), fork - kStride);
    EXPECT_GE(rig.serve(story(0, fork) + story(2, 400)), fork - kBlock);
  }
}

TEST_P(Reuse, SaltsKeepRequestsApart) {
  Rig rig(GetParam().layers, {}, kPool);
  rig.serve(story(0, 100), {}, "a");
  EXPECT_EQ(rig.serve(story(0, 101), {}, "b"), 0);
  EXPECT_EQ(rig.serve(story(0, 101), {}, ""), 0);
  EXPECT_EQ(rig.serve(story(0, 101), {}, std::string("a\0", 2)), 0);
  EXPECT_EQ(rig.serve(story(0, 101), {}, "a"), 100);
}

TEST_P(Reuse, ForksShareTheirPromptAndWriteApart) {
  Rig rig(GetParam().layers, {.reuse = false}, kPool);
  Rig::Client& parent = *rig.open(story(0, 100));
  rig.advance(parent, 70);
  const int before = rig.used(0);
  Rig::Client& child = *rig.fork(parent, 100);
  EXPECT_LE(rig.used(0), before + 1);
  child.tokens = story(0, 70) + story(1, 30);
  for (int length = 71; length <= 100; ++length) {
    rig.advance(parent, length);
    rig.advance(child, length);
  }
  rig.expect_no_leak();
}

TEST_P(Reuse, TheHostTierBringsBackWhatWasEvicted) {
  Rig rig(GetParam().layers, {}, kPool, {.host = make_host_tier(kPool)});
  rig.serve(story(0, 700), {{333}});
  rig.cache().evict_all();
  EXPECT_EQ(rig.serve(story(0, 333) + story(1, 9)), 333);
  EXPECT_EQ(rig.serve(story(0, 701)), 700);
  EXPECT_EQ(rig.serve(story(0, 701), {}, "salted"), 0);
  rig.expect_no_leak();
}

TEST_P(Reuse, TheDiskTierOutlivesTheCacheAndMissesWhenDamagedOrForeign) {
  const TempFolder folder;
  const std::filesystem::path path = folder.write("readme", "").parent_path();
  const auto hit_after_restart = [&](int length, uint64_t identity) {
    Rig rig(GetParam().layers, {}, kPool,
            {.disk = open_disk_tier(path, 16 * kPool), .identity = {identity}});
    return rig.serve(story(0, length), {{length - 1}});
  };
  EXPECT_EQ(hit_after_restart(700, 1), 0);
  EXPECT_EQ(hit_after_restart(700, 1), 699);
  EXPECT_EQ(hit_after_restart(700, 2), 0);
  for (const auto& file : std::filesystem::recursive_directory_iterator(path)) {
    if (!file.is_regular_file() || file.file_size() == 0) continue;
    std::fstream(file.path(), std::ios::in | std::ios::out).seekp(-9, std::ios::end) << "damage";
  }
  EXPECT_EQ(hit_after_restart(700, 1), 0);
}

INSTANTIATE_TEST_SUITE_P(, Reuse,
                         testing::Values(Model{"full", {full_layer()}},
                                         Model{"mixed", windowed_model()},
                                         Model{"windows", std::vector(3, window_layer(kWindow))},
                                         Model{"recurrent", {state_layer(), full_layer()}}),
                         [](const auto& test) { return test.param.name; });

TEST(KeptWindows, ServeAForkUpToABlockEarly) {
  for (int early = 1; early <= kBlock; ++early) {
    Rig rig(windowed_model(), {}, kPool);
    rig.serve(story(0, 1023));
    EXPECT_EQ(rig.serve(story(0, 1023 - early) + story(1, 5)), 1023 - early);
  }
}

TEST(Eviction, TakesAWindowWholeAndWithItTheBranchThatNeededIt) {
  // Room for 40 full blocks and 12 windowed ones. The first request leaves 30 and 10.
  Rig rig(windowed_model(), {}, (40 + 2 * 12) * 256);
  rig.serve(story(0, 960), {{320}}, "", kBlock);
  ASSERT_EQ(rig.serve(story(0, 320) + story(1, 1)), 320);
  Rig::Client& other = *rig.open(story(2, 160));
  rig.advance(other, 160);
  EXPECT_LE(rig.used(1), 11 + 5) << "blocks that no hit can use are still held";
  rig.close(other);
  EXPECT_EQ(rig.serve(story(0, 961), {}, "", kBlock), 320);
}

TEST(Eviction, WearsAFullAttentionBranchAwayFromItsTip) {
  Rig rig({full_layer()}, {}, 20 * 256);
  rig.serve(story(0, 15 * kBlock));
  rig.serve(story(1, 8 * kBlock));
  EXPECT_EQ(rig.serve(story(0, 15 * kBlock)), 12 * kBlock);
}

TEST(Eviction, TakesTheLeastRecentlyUsedFirst) {
  Rig rig({full_layer()}, {}, 6 * 256);
  const auto serve = [&](int theme) { return rig.serve(story(theme, 2 * kBlock)); };
  serve(0);
  serve(1);
  serve(0);
  serve(2);
  serve(3);
  EXPECT_EQ(serve(1), 0);
  EXPECT_GT(serve(3), 0);
}

TEST(Eviction, SpareWindowsTakeNoMoreThanAQuarterOfAFullPool) {
  // The requests need 142 of the 200 pages, and a window at every stride would take 120 more.
  Rig rig(windowed_model(), {.stride = 256}, 200 * 256);
  rig.serve(story(0, 320));
  rig.serve(story(1, 3200), {}, "", 64);
  EXPECT_EQ(rig.serve(story(0, 321)), 320);
}

TEST_P(Reuse, ANewForkCostsAtMostAStrideAlsoOnceOldPromptsFillThePool) {
  Rig rig(GetParam().layers, {.stride = 512}, 400 * 256);
  for (int theme = 1; theme <= 40; ++theme) rig.serve(story(theme, 400));
  rig.serve(story(0, 1900));
  EXPECT_GE(rig.serve(story(0, 1500) + story(50, 9)), 1024);
}

TEST(DiskTier, AForkSeenOnlyOnDiskIsKeptForTheNextProgram) {
  const TempFolder folder;
  const std::filesystem::path path = folder.write("readme", "").parent_path();
  const auto ask = [&](int question) {
    Rig rig(windowed_model(), {}, kPool, {.disk = open_disk_tier(path, 16 * kPool)});
    return rig.serve(story(0, 900) + story(question, 300));
  };
  EXPECT_EQ(ask(1), 0);
  EXPECT_EQ(ask(2), 0);
  EXPECT_EQ(ask(3), 896);
}

TEST(Promises, ASequenceThatSharesAWindowPaysForItInCaseItsOwnerMovesOn) {
  // The first needs 6 slots as its window slides, and the second keeps 3 of them and adds 1.
  for (const int slots : {9, 10}) {
    Rig rig({window_layer(kWindow)}, {}, slots * 256);
    rig.advance(*rig.open(story(0, 128), {{96}}, "", 1000), 128);
    EXPECT_EQ(rig.open(story(0, 96) + story(1, 30)) != nullptr, slots == 10);
  }
}

TEST(Drafts, OfRecurrentLayersAreLimitedToAnEighthOfThePool) {
  EXPECT_EQ(Rig({state_layer(1024), full_layer()}, {}, 32 << 10).cache().most_drafts(), 4);
  EXPECT_GT(Rig(windowed_model(), {}, 32 << 10).cache().most_drafts(), 64);
}

TEST(PrefixTree, AVeryLongBranchIsFreedWithoutRecursion) {
  Rig rig({window_layer(2)}, {.block_tokens = 1, .stride = 1 << 20}, kPool);
  EXPECT_EQ(rig.serve(story(0, 100'000), {}, "", 2000), 0);
}

}  // namespace
}  // namespace weft
