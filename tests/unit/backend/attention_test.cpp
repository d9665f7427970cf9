#include <algorithm>
#include <cmath>

#include "unit/backend/paged_reference.h"

namespace weft::paged {
namespace {

std::vector<Bounded> rotated(const Setting& setting, const Floats& values, int heads,
                             const Floats& norm, int first_position) {
  const size_t size = setting.shape.head_size;
  const Floats frequencies = setting.frequencies();
  std::vector<Bounded> result;
  for (size_t head = 0; head < values.size() / size; ++head) {
    std::vector<double> x = normalised({&values[head * size], size}, norm, kEpsilon);
    const size_t position = first_position + head / heads;
    for (int i = 0; i < setting.pairs; ++i) {
      const double angle = static_cast<float>(position) * frequencies[i];
      const double first = kRotaryScale * x[i];
      const double second = kRotaryScale * x[i + setting.pairs];
      x[i] = first * std::cos(angle) - second * std::sin(angle);
      x[i + setting.pairs] = second * std::cos(angle) + first * std::sin(angle);
    }
    for (const double value : x) result.push_back({value, 2e-6});
  }
  return result;
}

void check_attention(const BackendCase& backend, const Setting& setting,
                     const std::vector<Stream>& streams) {
  const std::vector<Result> results = PagedRun(backend, setting, streams).run();
  for (size_t i = 0; i < streams.size(); ++i) {
    EXPECT_TRUE(within(results[i].out, attention(setting, streams[i], results[i])))
        << streams[i].rows << " rows after " << streams[i].past;
  }
}

// Prefill and decode together, on both sides of the edges of pages and of 256-token segments.
std::vector<Stream> ragged_streams(Random& random, const Setting& setting) {
  std::vector<Stream> streams;
  for (const auto& [past, rows] :
       {std::pair{0, 37}, {799, 1}, {250, 13}, {0, 1}, {31, 1}, {32, 2}, {255, 1}, {512, 1}}) {
    streams.push_back(random_stream(random, setting, past, rows));
  }
  return streams;
}

TEST_P(Conformance, TheRotaryTableHoldsScaledCosinesAndSinesOfEachPosition) {
  const Floats frequencies = Setting{.pairs = 13}.frequencies();
  const StepSequence sequences[] = {{0, 3, 0}, {3, 1, 131071}, {4, 2, 700}};
  std::vector<Bounded> expected;
  for (const float position : {0.f, 1.f, 2.f, 131071.f, 700.f, 701.f}) {
    for (const double phase : {0.0, M_PI / 2}) {
      for (const float frequency : frequencies) {
        expected.push_back({1.5 * std::cos(double{position * frequency} - phase), 5e-7});
      }
    }
  }
  Device device(GetParam());
  const op::RotaryTable table{device.load(frequencies), 13, 1.5, device.nans(expected.size())};
  device.step({0, std::vector<TokenId>(6), sequences}, table);
  EXPECT_TRUE(within(device.read(table.out, expected.size()), expected));
}

TEST_P(Conformance, HeadsAreNormalisedAndRotatedInWholeOrInPart) {
  for (const Setting& setting :
       {Setting{.shape = {4, 2, 64}}, Setting{.shape = {3, 1, 80}, .head_norms = true},
        Setting{.shape = {2, 2, 128}, .pairs = 48},
        Setting{.shape = {6, 2, 16}, .pairs = 3, .head_norms = true}}) {
    SCOPED_TRACE(setting.shape.head_size);
    const std::vector<Stream> streams = {random_stream(random, setting, 70, 19),
                                         random_stream(random, setting, 0, 3)};
    const std::vector<Result> results = PagedRun(GetParam(), setting, streams).run();
    for (size_t i = 0; i < streams.size(); ++i) {
      const Stream& stream = streams[i];
      EXPECT_TRUE(within(results[i].q, rotated(setting, stream.q, setting.shape.heads,
                                               setting.q_norm(), stream.past)));
      EXPECT_TRUE(within(results[i].k,
                         rotated(setting, stream.k, setting.shape.kv_heads, setting.k_norm(), 0)));
      EXPECT_TRUE(within(results[i].out, attention(setting, stream, results[i])));
    }
  }
}

TEST_P(Conformance, AttentionIsRightForEveryHeadSizeGroupAndCacheType) {
  for (const int size : {16, 64, 80, 96, 128, 512}) {
    for (const int group : {1, 3, 4, 8}) {
      for (const int bits : {8, 16, 32}) {
        SCOPED_TRACE(testing::Message()
                     << "size " << size << ", group " << group << ", bits " << bits);
        const Setting setting{
            .shape = {2 * group, 2, size}, .float32 = bits == 32, .int8 = bits == 8};
        check_attention(
            GetParam(), setting,
            {random_stream(random, setting, 29, 7), random_stream(random, setting, 9, 1)});
      }
    }
  }
}

TEST_P(Conformance, AttentionIsRightForARaggedBatchOverSeveralSegments) {
  for (const Setting& setting :
       {Setting{.shape = {3, 1, 80}}, Setting{.shape = {8, 2, 16}, .float32 = true},
        Setting{.shape = {6, 2, 48}, .float32 = true, .int8 = true}}) {
    SCOPED_TRACE(setting.shape.head_size);
    check_attention(GetParam(), setting, ragged_streams(random, setting));
  }
}

TEST_P(Conformance, AttentionIsRightForOneDecodeTokenDeepInItsContext) {
  const Setting setting{.shape = {4, 1, 64}};
  check_attention(GetParam(), setting, {random_stream(random, setting, 1100, 1)});
}

TEST_P(Conformance, AttentionIsRightForFlatScoresAndForScoresThatOverflowAFloatExponential) {
  for (const float sharpness : {0.0f, 100.0f}) {
    SCOPED_TRACE(sharpness);
    const Setting setting{.shape = {2, 1, 16}, .sharpness = sharpness};
    check_attention(GetParam(), setting, ragged_streams(random, setting));
  }
}

TEST_P(Conformance, AWindowSeesItsLastTokensAndReadsNoEarlierPage) {
  for (const int window : {1, 2, 32, 33, 256, 300, 5000}) {
    SCOPED_TRACE(window);
    const Setting setting{.shape = {3, 1, 16}, .window = window, .float32 = window % 2 == 1};
    check_attention(GetParam(), setting, ragged_streams(random, setting));
  }
}

TEST_P(Conformance, AValueTooLargeForF16SaturatesAndReachesNoEarlierToken) {
  const Setting setting{.shape = {1, 1, 16}};
  Stream stream = random_stream(random, setting, 0, 3);
  stream.v[2 * 16] = 1e9f;
  stream.v[2 * 16 + 1] = -1e9f;
  check_attention(GetParam(), setting, {stream});
}

TEST_P(Conformance, EightBitScalesBelongToOneTokenAndOneHead) {
  const Setting setting{.shape = {2, 2, 32}, .int8 = true};
  Stream stream = random_stream(random, setting, 0, 40);
  const auto scale_head = [](Floats& values, int token, int head, float factor) {
    for (int i = 0; i < 32; ++i) values[(2 * token + head) * 32 + i] *= factor;
  };
  scale_head(stream.v, 30, 0, 1e9f);
  scale_head(stream.k, 35, 1, 20);
  scale_head(stream.v, 3, 1, 0);
  scale_head(stream.k, 4, 1, 0);
  check_attention(GetParam(), setting, {stream});
}

TEST_P(Conformance, AnEightBitCacheIsAboutHalfTheSizeAndSaysWhatItIs) {
  const HeadShape shape{8, 2, 128};
  Device halves(GetParam());
  Device bytes(GetParam(), {.threads = 2, .int8_cache = true});
  Device exact(GetParam(), {.threads = 2, .float32 = true, .int8_cache = true});
  EXPECT_LT(bytes->page_bytes(shape), 0.52 * halves->page_bytes(shape));
  EXPECT_EQ(exact->page_bytes(shape), bytes->page_bytes(shape));
  EXPECT_NE(bytes->numerics(), halves->numerics());
  EXPECT_NE(bytes->numerics(), exact->numerics());
  EXPECT_NE(bytes->description().find("8-bit"), std::string::npos);
  EXPECT_EQ(halves->description().find("8-bit"), std::string::npos);
}

TEST_P(Conformance, ScoresAreSoftlyCapped) {
  for (const float cap : {0.5f, 5.0f, 1e6f}) {
    SCOPED_TRACE(cap);
    const Setting setting{.shape = {2, 1, 16}, .int8 = cap == 5, .soft_cap = cap};
    check_attention(GetParam(), setting, ragged_streams(random, setting));
  }
}

TEST_P(Conformance, EachHeadsSinkTakesItsShareOnceAndTheGateScalesTheResult) {
  for (const bool gated : {false, true}) {
    const Setting setting{.shape = {6, 2, 16}, .sinks = {3, -1, 8, -200, 0, 60}, .gated = gated};
    check_attention(GetParam(), setting, ragged_streams(random, setting));
  }
}

TEST_P(Conformance, ValuesMayBeNormalisedAndMayBeTheKeysBeforeTheirRotation) {
  for (const auto& [norm, are_keys] : {std::pair{true, false}, {false, true}, {true, true}}) {
    SCOPED_TRACE(testing::Message() << "norm " << norm << ", keys " << are_keys);
    const Setting setting{
        .shape = {4, 2, 32}, .head_norms = true, .value_norm = norm, .values_are_keys = are_keys};
    check_attention(GetParam(), setting, {random_stream(random, setting, 20, 19)});
  }
}

TEST_P(Conformance, QueriesGrowWithTheLogarithmOfTheirWholePeriods) {
  const Setting setting{.shape = {2, 1, 16}, .growth = {0.25f, 8}};
  const Stream stream = random_stream(random, setting, 5, 30);
  const Result result = PagedRun(GetParam(), setting, {stream}).run()[0];
  std::vector<Bounded> expected = rotated(setting, stream.q, 2, {}, stream.past);
  for (size_t i = 0; i < expected.size(); ++i) {
    const size_t periods = (stream.past + i / setting.q_width()) / 8;
    expected[i].value *= 1 + 0.25 * std::log(1.0 + periods);
  }
  EXPECT_TRUE(within(result.q, expected));
  EXPECT_TRUE(within(result.k, rotated(setting, stream.k, 1, {}, 0)));
}

TEST_P(Conformance, ALayerWithNoPagesRotatesItsQueriesAndAttendsToAnothers) {
  const Setting setting{.shape = {4, 2, 32}, .head_norms = true, .shares_pages = true};
  const Stream stream = random_stream(random, setting, 40, 9);
  const Result result = PagedRun(GetParam(), setting, {stream}).run()[0];
  EXPECT_TRUE(within(result.q, rotated(setting, stream.q, 4, setting.q_norm(), stream.past)));
  EXPECT_TRUE(within(result.out, attention(setting, stream, result)));
}

TEST_P(Conformance, NeitherTheSizeOfBlocksNorMovingTheirPagesChangesABit) {
  for (Setting setting : {Setting{.shape = {4, 2, 16}}, Setting{.shape = {2, 2, 16}, .window = 70},
                          Setting{.shape = {4, 2, 16}, .window = 33, .int8 = true}}) {
    const Stream stream = random_stream(random, setting, 200, 100);
    const int chunk = GetParam().is_batch_invariant() ? stream.rows : 23;
    const Result expected = PagedRun(GetParam(), setting, {stream}).run(chunk)[0];
    ASSERT_TRUE(within(expected.out, attention(setting, stream, expected)));
    for (const int block_tokens : {32, 64, 96}) {
      setting.block_tokens = block_tokens;
      PagedRun run(GetParam(), setting, {stream});
      run.keep_moving_pages();
      EXPECT_TRUE(identical(run.run(23)[0].out, expected.out))
          << "window " << setting.window << ", blocks of " << block_tokens;
    }
  }
}

// On a GPU they change the order of sums, so there the results need only be right.
TEST_P(Conformance, NeitherThreadsNorChunksNorNeighboursChangeABitOfAttention) {
  for (const Setting& setting :
       {Setting{.shape = {3, 1, 32}}, Setting{.shape = {2, 2, 16}, .window = 250, .float32 = true},
        Setting{.shape = {4, 1, 16}, .window = 5},
        Setting{.shape = {3, 1, 32}, .window = 270, .int8 = true, .block_tokens = 96},
        Setting{.shape = {2, 1, 16},
                .window = 40,
                .value_norm = true,
                .values_are_keys = true,
                .growth = {0.3f, 100},
                .soft_cap = 3,
                .sinks = {1, -2},
                .gated = true}}) {
    SCOPED_TRACE(testing::Message() << "window " << setting.window);
    const Stream stream = random_stream(random, setting, 485, 50);
    const Result alone = PagedRun(GetParam(), setting, {stream}, 1).run()[0];
    const std::vector<Bounded> expected = attention(setting, stream, alone);
    ASSERT_TRUE(within(alone.out, expected));
    const auto is_unchanged = [&](const Floats& out) {
      return GetParam().is_batch_invariant() ? identical(out, alone.out) : within(out, expected);
    };
    for (const auto& [threads, chunk] : {std::pair{1, 1}, {2, 1}, {3, 7}, {5, 50}}) {
      if (GetParam().is_gpu && threads == 2) continue;  // It has no use for threads.
      EXPECT_TRUE(is_unchanged(PagedRun(GetParam(), setting, {stream}, threads).run(chunk)[0].out))
          << threads << " threads, chunks of " << chunk;
    }

    Stream broken = random_stream(random, setting, 40, 3);
    std::ranges::fill(broken.k, NAN);
    const std::vector<Stream> batch = {broken, stream, random_stream(random, setting, 0, 70)};
    EXPECT_TRUE(is_unchanged(PagedRun(GetParam(), setting, batch).run(33)[1].out));
  }
}

}  // namespace
}  // namespace weft::paged
