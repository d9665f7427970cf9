// Shapes that reach the tiles, stages, splits and edges of each GPU kernel.
#include <algorithm>

#include "unit/backend/paged_reference.h"
#include "weft/error.h"

namespace weft::paged {
namespace {

using gpu::MatrixUnits;

struct Extent {
  int past;
  int rows;
};

std::vector<Stream> streams_of(Random& random, const Setting& setting,
                               const std::vector<Extent>& extents) {
  std::vector<Stream> streams;
  streams.reserve(extents.size());
  for (const auto& [past, rows] : extents) {
    streams.push_back(random_stream(random, setting, past, rows));
  }
  return streams;
}

// `kernel` is the one that must run, where there are tensor cores.
void check(const BackendCase& backend, Random& random, const Setting& setting,
           const std::vector<Extent>& extents, const char* kernel, int stride = 1,
           int chunk = 1000) {
  SCOPED_TRACE(testing::Message() << "size " << setting.shape.head_size << ", int8 " << setting.int8
                                  << ", window " << setting.window);
  const std::vector<Stream> streams = streams_of(random, setting, extents);
  PagedRun run(backend, setting, streams);
  const std::vector<Result> results = run.run(chunk);
  EXPECT_TRUE(run.device().ran(results[0].has_rounded_operands ? kernel : "attend.plain"));
  for (size_t i = 0; i < streams.size(); ++i) {
    EXPECT_TRUE(within(results[i].out, attention(setting, streams[i], results[i], stride)))
        << streams[i].rows << " rows after " << streams[i].past;
  }
}

Setting with_every_option(Setting setting, int window) {
  setting.window = window;
  setting.block_tokens = 96;
  setting.soft_cap = 4;
  setting.sinks = Random(5).floats(setting.shape.heads, -2, 8);
  setting.gated = true;
  return setting;
}

// Long prompts need enough heads to fill the device, and are then checked in part.
void check_prompts(const BackendCase& backend, Random& random, Setting setting,
                   const std::vector<Extent>& extents, int chunk = 1000) {
  const int size = setting.shape.head_size;
  const bool suits_warpgroups = !setting.int8 && (size == 64 || size == 128 || size == 256);
  const int copies = backend.is_gpu && !backend.is_emulated ? 24 : 1;
  setting.shape.heads *= copies;
  setting.shape.kv_heads *= copies;
  if (setting.window > 0) setting = with_every_option(setting, setting.window);
  check(backend, random, setting, extents,
        suits_warpgroups && backend.matrix_units == MatrixUnits::Warpgroup ? "attend.warpgroup"
                                                                           : "attend.prefill",
        copies == 1 ? 1 : 29, chunk);
}

// CUDA's plain kernels have no code that depends on the head's size, and are slow to emulate.
std::vector<int> head_sizes(const BackendCase& backend) {
  if (backend.is_opencl && backend.rounds_operands()) return {64, 80, 96, 128, 256, 512};
  if (backend.is_emulated && !backend.rounds_operands()) return {48};
  return {64, 96, 128, 256, 512};
}

TEST_P(Conformance, PromptsOfSeveralTilesShareAStepWithDecodeRows) {
  for (const int size : head_sizes(GetParam())) {
    for (const bool int8 : {false, true}) {
      // They end within a band of 8 tokens, at the end of a tile, and at the end of a band.
      check_prompts(GetParam(), random, {.shape = {3, 1, size}, .int8 = int8},
                    {{0, 141}, {70, 1}, {500, 12}, {3, 45}, {100, 11}, {0, 13}});
    }
  }
}

TEST_P(Conformance, PromptsSkipTilesOutsideTheirWindowsAndTakeEveryOption) {
  for (const int size : head_sizes(GetParam())) {
    for (const auto& [window, int8] : {std::pair{7, false}, {330, false}, {150, true}}) {
      check_prompts(GetParam(), random, {.shape = {1, 1, size}, .window = window, .int8 = int8},
                    {{size > 128 ? 0 : 290, 135}, {410, 35}});
    }
  }
}

TEST_P(Conformance, APromptReadsMorePagesThanAWarpLooksUpAtOnce) {
  check_prompts(GetParam(), random, {.shape = {2, 1, 64}},
                {{2100, 17}, {1010, 20}, {0, 70}, {0, 70}, {0, 20}, {0, 20}});
}

TEST_P(Conformance, AFewRowsDeepInTheirContextAreSplitByKeys) {
  for (const int size : head_sizes(GetParam())) {
    for (const bool int8 : {false, true}) {
      check(GetParam(), random, {.shape = {3, 1, size}, .int8 = int8}, {{790, 11}},
            "attend.prefill");
    }
  }
}

TEST_P(Conformance, DecodeRowsAndDraftsAreSplitAndMerged) {
  for (const int size : head_sizes(GetParam())) {
    for (const bool int8 : {false, true}) {
      const Setting setting{.shape = {5, 1, size}, .int8 = int8};
      check(GetParam(), random, setting, {{1500, 1}, {0, 1}, {63, 1}}, "attend.decode");
      check(GetParam(), random, with_every_option(setting, 600), {{830, 5}, {14, 3}},
            "attend.decode");
    }
  }
}

// It has more splits than are merged at a time.
TEST_P(Conformance, TheLargestScoresOfAttentionMayBeInTheLastSplit) {
  const Setting setting{.shape = {4, 1, 16}, .sharpness = 3};
  Stream stream = random_stream(random, setting, 9000, 1);
  for (float& k : std::span(stream.k).last(100 * 16)) k *= 2;
  const Result result = PagedRun(GetParam(), setting, {stream}).run()[0];
  EXPECT_TRUE(within(result.out, attention(setting, stream, result)));
}

TEST_P(Conformance, AWindowMayLeaveOutJustTheFirstKeyOfATile) {
  check(GetParam(), random, {.shape = {8, 1, 64}, .window = 128, .sharpness = 1},
        {{159, 1}, {160, 1}, {161, 1}, {159, 2}}, "attend.decode");
}

TEST_P(Conformance, EachLaunchOfAttentionLeavesItsCountersReadyForTheNext) {
  const Setting setting{.shape = {4, 1, 64}};
  check(GetParam(), random, setting, {{700, 3}}, "attend.decode", 1, 1);
  check_prompts(GetParam(), random, setting, {{0, 200}, {20, 200}}, 100);
}

TEST_P(Conformance, ADecodeBatchMayHaveMoreSequencesThanAWarpHasLanes) {
  std::vector<Extent> extents(140);
  for (int i = 0; i < std::ssize(extents); ++i) extents[i] = {i % 37, i % 50 == 49 ? 20 : 1};
  extents[131].past = 5000;
  check(GetParam(), random, {.shape = {4, 1, 16}}, extents, "attend.decode");
}

TEST_P(Conformance, ADecodeBatchThatFillsTheDeviceTakesLongContextsWhole) {
  const int heads = GetParam().is_gpu && !GetParam().is_emulated ? 300 : 9;
  check(GetParam(), random, {.shape = {heads, heads, 16}}, {{1300, 1}}, "attend.decode");
}

TEST_P(Conformance, SplitsAreMergedInAFixedOrderAndANeighboursNanChangesNoBit) {
  for (const bool int8 : {false, true}) {
    const Setting setting{.shape = {4, 1, 64}, .int8 = int8};
    std::vector<Stream> streams =
        streams_of(random, setting, {{300, 2}, {1200, 2}, {130, 40}, {3, 40}});
    const std::vector<Result> expected = PagedRun(GetParam(), setting, streams).run(38);
    for (const int broken : {0, 2}) {
      std::ranges::fill(streams[broken].k, NAN);
      std::ranges::fill(streams[broken].v, NAN);
    }
    const std::vector<Result> results = PagedRun(GetParam(), setting, streams).run(38);
    for (const int broken : {0, 2}) {
      EXPECT_TRUE(std::ranges::all_of(results[broken].out, [](float x) { return std::isnan(x); }));
      EXPECT_TRUE(identical(results[broken + 1].out, expected[broken + 1].out));
    }
  }
}

TEST_P(Conformance, AGpuRefusesHeadsOfMoreThan512) {
  Device device(GetParam());
  if (!GetParam().is_gpu) {
    EXPECT_GT(device->page_bytes({1, 1, 528}), 0);
    return;
  }
  EXPECT_THROW(device->page_bytes({1, 1, 528}), Error);
}

}  // namespace
}  // namespace weft::paged
