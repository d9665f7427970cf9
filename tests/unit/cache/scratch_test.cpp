#include "rig.h"

namespace weft {
namespace {

std::vector<LayerNeeds> windowed(int layers, int window = kWindow) {
  return std::vector(layers, window_layer(window));
}

int slots_for_one_chunk(int layers, int window, int tokens, bool scratch) {
  Rig rig(windowed(layers, window), {.reuse = false, .scratch = scratch}, 4 << 20);
  Rig::Client& client = *rig.open(story(0, tokens));
  EXPECT_TRUE(rig.cache().grow(client.cache, tokens));
  EXPECT_EQ(rig.run({&client}), 0);
  return rig.used(0);
}

TEST(Scratch, OneChunkTakesTheSlotsOfTheWorkedExamples) {
  EXPECT_EQ(slots_for_one_chunk(32, 128, 1024, true), 5);
  EXPECT_EQ(slots_for_one_chunk(18, 128, 8192, true), 18);
  EXPECT_EQ(slots_for_one_chunk(52, 1024, 8192, true), 37);
  EXPECT_EQ(slots_for_one_chunk(32, 128, 1024, false), 32);
  EXPECT_EQ(slots_for_one_chunk(18, 128, 8192, false), 256);
  EXPECT_EQ(slots_for_one_chunk(52, 1024, 8192, false), 256);
}

TEST(Scratch, AWindowedGroupHoldsTheSameAsTheContextGrowsTenfold) {
  for (const int chunk : {1, 256}) {
    Rig rig({window_layer(kWindow), full_layer(), window_layer(kWindow)}, {});
    Rig::Client& client = *rig.open(story(0, 5120));
    for (int length = 512; length <= 5120; length += 512) {
      rig.advance(client, length - 2 * kBlock, 256);
      rig.advance(client, length, chunk);
      EXPECT_EQ(rig.pinned(0), kWindow / kBlock + 1) << length;
      EXPECT_EQ(rig.pinned(1), length / kBlock);
    }
  }
}

TEST(Scratch, AModelWithOnlyWindowsRunsAnyLengthInAPoolOfOneWindow) {
  Rig rig(windowed(2), {}, 6 * 2 * 256);
  EXPECT_EQ(rig.serve(story(0, 20'000), {}, "", kBlock), 0);
  rig.expect_no_leak();
}

// A prompt and two drafts in one step, both drafts rejected, and then one more token.
int lengths_that_read_a_dead_page(const CacheOptions& options) {
  int broken = 0;
  for (int length = 1000; length < 1000 + kBlock; ++length) {
    Rig rig(windowed(4), options, 1 << 16);
    Rig::Client& client = *rig.open(story(0, length + 2));
    EXPECT_TRUE(rig.cache().grow(client.cache, length + 2, 2));
    EXPECT_EQ(rig.run({&client}), 0);
    rig.cache().commit(client.cache, client.tokens, length);
    client.tokens[length] = -1;
    EXPECT_TRUE(rig.cache().grow(client.cache, length + 1));
    if (rig.run({&client}) > 0) ++broken;
  }
  return broken;
}

TEST(Rewind, FindsItsWindowAtEveryPromptLength) {
  EXPECT_EQ(lengths_that_read_a_dead_page({.max_rewind = 2, .reuse = false}), 0);
  EXPECT_EQ(lengths_that_read_a_dead_page({.max_rewind = 2}), 0);
}

TEST(Rewind, WithMaxRewindForcedToZeroFailsAtTwoLengthsOfEveryBlock) {
  EXPECT_EQ(lengths_that_read_a_dead_page({.max_rewind = 0, .reuse = false}), 2);
}

TEST(Rewind, WindowBlocksAreNotFreedBeforeDraftsAreVerified) {
  constexpr int kDrafts = 40;
  Rig rig(windowed(2), {.max_rewind = kDrafts, .reuse = false});
  Rig::Client& client = *rig.open(story(0, 400));
  rig.advance(client, 200);
  for (int history = 200; history < 200 + 2 * kBlock; ++history) {
    ASSERT_TRUE(rig.cache().grow(client.cache, history + 1 + kDrafts, kDrafts));
    ASSERT_EQ(rig.run({&client}), 0) << history;
    rig.cache().commit(client.cache, client.tokens, history + 1);
  }
}

TEST(Rewind, AccountingDoesNotDriftByAPage) {
  Rig rig({window_layer(kWindow), full_layer(), state_layer()}, {.max_rewind = 7, .reuse = false});
  Rig::Client& client = *rig.open(story(0, 2000));
  for (int step = 0; client.cache.history() < 1900; ++step) {
    const int history = client.cache.history() + 1 + step % 8;
    ASSERT_TRUE(rig.cache().grow(client.cache, client.cache.history() + 8, 7));
    ASSERT_EQ(rig.run({&client}), 0);
    rig.cache().commit(client.cache, client.tokens, history);
    const int blocks = (history + kBlock - 1) / kBlock;
    ASSERT_EQ(rig.used(0), blocks - std::max(0, history + 1 - kWindow) / kBlock);
    ASSERT_EQ(rig.used(1), blocks);
    ASSERT_EQ(rig.used(2), 1);
  }
  rig.expect_no_leak();
}

TEST(Scratch, ABlockReservedForDraftsAndThenUsedAsScratchIsNeverPublished) {
  Rig rig({window_layer(kWindow), window_layer(kWindow), full_layer()}, {.max_rewind = 2});
  const std::vector<TokenId> tokens = story(0, 900);
  Rig::Client& client = *rig.open(tokens);
  ASSERT_TRUE(rig.cache().grow(client.cache, 2 * kBlock + 2, 2));
  ASSERT_EQ(rig.run({&client}), 0);
  rig.cache().commit(client.cache, client.tokens, 2 * kBlock);
  rig.advance(client, 900);
  rig.close(client);
  // Any hit whose window held block 2 would read what scratch left there.
  EXPECT_EQ(rig.serve(story(0, 3 * kBlock + 5) + story(1, 3)), 0);
}

TEST(Scratch, UndoingADeferredPrefillGivesItsScratchBack) {
  Rig rig({window_layer(kWindow), window_layer(kWindow), full_layer()}, {});
  Rig::Client& client = *rig.open(story(0, 1500));
  rig.advance(client, 40);
  ASSERT_TRUE(rig.cache().grow(client.cache, 1500));
  rig.cache().tables(client.cache);
  rig.cache().undo_grow(client.cache);
  EXPECT_EQ(rig.used(0), 2);
  EXPECT_EQ(rig.used(1), 2);
  rig.advance(client, 1500, 100);
  rig.expect_no_leak();
}

TEST(Scratch, IsNotUsedForKAndVThatLaterLayersRead) {
  Rig rig(std::vector(2, window_layer(kWindow, 256, true)), {.reuse = false});
  Rig::Client& client = *rig.open(story(0, 1024));
  ASSERT_TRUE(rig.cache().grow(client.cache, 1024));
  EXPECT_EQ(rig.run({&client}), 0);
  rig.cache().commit(client.cache, client.tokens, 1024);
  EXPECT_EQ(rig.used(0), kWindow / kBlock);
}

TEST(Pool, MemoryThatOneGroupFreesServesAnotherWithOtherPages) {
  // The first chunk takes 13 of the 64 KiB for small pages, and large ones then need 60.
  Rig rig({window_layer(8, 256), full_layer(1024)},
          {.block_tokens = 4, .reuse = false, .scratch = false}, 64 << 10);
  Rig::Client& client = *rig.open(story(0, 240));
  rig.advance(client, 196);
  rig.advance(client, 240, 1);
  EXPECT_EQ(rig.used(1), 60);
  rig.expect_no_leak();
}

}  // namespace
}  // namespace weft
