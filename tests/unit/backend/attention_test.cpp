#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/arithmetic.h"
#include "unit/backend/conformance.h"

namespace weft {
namespace {

constexpr int kLayers = 2;
constexpr int kLayer = 1;  // The other one holds only NaN.
constexpr float kEpsilon = 0.05f;
constexpr float kRotaryScale = 1.25f;

struct Setting {
  HeadShape shape;
  int pairs = shape.head_size / 2;
  int window = 0;
  bool head_norms = false;
  bool float32 = false;
  float sharpness = 6;  // Scores then spread over several powers of e.

  int q_width() const { return shape.heads * shape.head_size; }
  int kv_width() const { return shape.kv_heads * shape.head_size; }
  float scale() const { return sharpness / std::sqrt(static_cast<float>(shape.head_size)); }

  Floats frequencies() const {
    Floats result(pairs);
    for (int i = 0; i < pairs; ++i) result[i] = std::pow(10000.0f, -1.0f * i / pairs);
    return result;
  }
  Floats q_norm() const { return Random(2).floats(head_norms ? shape.head_size : 0, 0.2f, 1); }
  Floats k_norm() const { return Random(3).floats(head_norms ? shape.head_size : 0, 0.2f, 1); }
};

// One sequence. Its first `past` tokens are only stored, and have no queries.
struct Stream {
  int past = 0;
  int rows = 0;
  Floats q, k, v;
};

Stream random_stream(Random& random, const Setting& setting, int past, int rows) {
  return {past, rows, random.floats(rows * setting.q_width()),
          random.floats((past + rows) * setting.kv_width()),
          random.floats((past + rows) * setting.kv_width())};
}

// What a back end made of a stream: q and k as rotated, and the attention.
struct Result {
  Floats q, k, out;
};

void append(Floats& to, const Floats& from, int width, int first, int rows) {
  to.insert(to.end(), from.begin() + first * width, from.begin() + (first + rows) * width);
}

// Runs streams over shuffled pages that an earlier sequence has filled with NaN.
class PagedRun {
 public:
  PagedRun(const BackendCase& backend, const Setting& setting, const std::vector<Stream>& streams,
           int threads = 2)
      : device_(backend, {.threads = threads, .float32 = setting.float32}),
        setting_(setting),
        streams_(streams),
        results_(streams.size()),
        frequencies_(device_.load(setting.frequencies())),
        q_norm_{device_.load(setting.q_norm()), kEpsilon},
        k_norm_{device_.load(setting.k_norm()), kEpsilon} {
    size_t page_count = 1;
    for (const Stream& stream : streams) {
      tables_.emplace_back(ceil_div(stream.past + stream.rows, kPageTokens) * kLayers);
      page_count += tables_.back().size();
    }
    std::vector<PageId> pages(page_count);
    for (size_t i = 0; i < page_count; ++i) pages[i] = PageId(i);
    pool_ = device_.allocate(page_count * device_->page_bytes(setting.shape));
    poison(pages);
    Random(threads).shuffle(pages);
    for (std::vector<PageId>& table : tables_) {
      std::copy(pages.end() - std::ssize(table), pages.end(), table.begin());
      pages.resize(pages.size() - table.size());
    }
    spare_page_ = pages[0];
  }

  // Each step takes up to `chunk` rows of every stream.
  std::vector<Result> run(int chunk = 1000) {
    std::vector<Part> parts;
    for (size_t i = 0; i < streams_.size(); ++i) {
      if (streams_[i].past > 0) parts.push_back({i, 0, streams_[i].past});
    }
    if (!parts.empty()) step(parts, false);
    for (int done = 0;; done += chunk) {
      parts.clear();
      for (size_t i = 0; i < streams_.size(); ++i) {
        const int rows = std::min(chunk, streams_[i].rows - done);
        if (rows > 0) parts.push_back({i, streams_[i].past + done, rows});
      }
      if (parts.empty()) return results_;
      step(parts, true);
    }
  }

 private:
  struct Part {
    size_t stream;
    int position;
    int rows;
  };

  // The shape of a page does not depend on the query heads, so this takes the fewest.
  op::RotateAndStore store_nans(int rows) {
    const HeadShape shape{setting_.shape.kv_heads, setting_.shape.kv_heads,
                          setting_.shape.head_size};
    const auto nans = [&] { return device_.nans(rows * setting_.kv_width()); };
    return {0, shape, nans(), nans(), nans(), {}, {}, device_.nans(2 * rows), 1, pool_};
  }

  void poison(const std::vector<PageId>& pages) {
    const int rows = static_cast<int>(pages.size()) * kPageTokens;
    const StepSequence sequence{.rows = rows, .pages = pages};
    device_.step({1, std::vector<TokenId>(rows), {&sequence, 1}}, store_nans(rows));
  }

  void give_up_pages_before_window(const Part& part) {
    if (setting_.window == 0) return;
    const int blocks = std::max(0, part.position + 1 - setting_.window) / kPageTokens;
    std::fill_n(tables_[part.stream].begin(), blocks * kLayers, spare_page_);
  }

  void step(const std::vector<Part>& parts, bool attend) {
    const int q_width = setting_.q_width();
    const int kv_width = setting_.kv_width();
    std::vector<StepSequence> sequences;
    Floats q, k, v;
    int rows = 0;
    for (const Part& part : parts) {
      const Stream& stream = streams_[part.stream];
      give_up_pages_before_window(part);
      const int blocks = ceil_div(part.position + part.rows, kPageTokens);
      sequences.push_back({rows, part.rows, part.position,
                           std::span(tables_[part.stream]).first(blocks * kLayers)});
      if (attend) append(q, stream.q, q_width, part.position - stream.past, part.rows);
      append(k, stream.k, kv_width, part.position, part.rows);
      append(v, stream.v, kv_width, part.position, part.rows);
      rows += part.rows;
    }
    q.resize(rows * q_width);

    const std::vector<TokenId> tokens(rows);
    const StepInput input{kLayers, tokens, sequences};
    const op::RotaryTable table{frequencies_, setting_.pairs, kRotaryScale,
                                device_.nans(rows * 2 * setting_.pairs)};
    const op::RotateAndStore store{
        kLayer,  setting_.shape, device_.load(q), device_.load(k), device_.load(v),
        q_norm_, k_norm_,        table.out,       setting_.pairs,  pool_};
    Floats out;
    if (attend) {
      const op::Attend op{kLayer,          setting_.shape,        store.q, pool_, setting_.scale(),
                          setting_.window, device_.nans(q.size())};
      device_.step(input, table, store, store_nans(rows), op);
      q = device_.read(store.q, q.size());
      out = device_.read(op.out, q.size());
    } else {
      device_.step(input, table, store);
    }
    k = device_.read(store.k, k.size());

    for (size_t i = 0; i < parts.size(); ++i) {
      Result& result = results_[parts[i].stream];
      append(result.k, k, kv_width, sequences[i].first_row, parts[i].rows);
      if (!attend) continue;
      append(result.q, q, q_width, sequences[i].first_row, parts[i].rows);
      append(result.out, out, q_width, sequences[i].first_row, parts[i].rows);
    }
  }

  Device device_;
  Setting setting_;
  std::vector<Stream> streams_;
  std::vector<Result> results_;
  Buffer* frequencies_;
  Norm q_norm_;
  Norm k_norm_;
  Buffer* pool_ = nullptr;
  std::vector<std::vector<PageId>> tables_;
  PageId spare_page_{};
};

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

// As the cache holds them: f16 has 11 significant bits, no step below 2^-24, and here no infinity.
std::vector<double> cached(const Setting& setting, const Floats& values) {
  std::vector<double> result(values.begin(), values.end());
  if (setting.float32) return result;
  for (double& value : result) {
    int exponent = 0;
    std::frexp(value, &exponent);
    const double step = std::ldexp(1.0, std::max(exponent - 11, -24));
    value = std::clamp(std::rint(value / step) * step, -65504.0, 65504.0);
  }
  return result;
}

// From the back end's own q and k, since a key that rounded the other way would hide small faults.
std::vector<Bounded> attention(const Setting& setting, const Stream& stream, const Result& result) {
  const auto [heads, kv_heads, size] = setting.shape;
  const std::vector<double> keys = cached(setting, result.k);
  const std::vector<double> values = cached(setting, stream.v);
  // An error in a score is a relative error in a weight, and scores grow with the sharpness.
  const double share = 2e-6 * (1 + setting.sharpness);
  std::vector<Bounded> out(result.q.size());
  for (int query = 0; query < stream.rows * heads; ++query) {
    const int end = stream.past + query / heads + 1;
    const int kv_head = query % heads / (heads / kv_heads);
    const float* q = &result.q[query * size];
    Bounded* sums = &out[query * size];
    double total = 0;
    for (int key = setting.window > 0 ? std::max(0, end - setting.window) : 0; key < end; ++key) {
      const int at = (key * kv_heads + kv_head) * size;
      const double weight =
          std::exp(setting.scale() * std::inner_product(q, q + size, &keys[at], 0.0));
      total += weight;
      for (int i = 0; i < size; ++i) {
        sums[i].value += weight * values[at + i];
        sums[i].tolerance += weight * std::max(1.0, std::abs(values[at + i]));
      }
    }
    for (int i = 0; i < size; ++i) {
      sums[i] = {sums[i].value / total, share * sums[i].tolerance / total};
    }
  }
  return out;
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
  for (const int size : {16, 64, 80, 96, 128}) {
    for (const int group : {1, 3, 4, 8}) {
      for (const bool float32 : {false, true}) {
        SCOPED_TRACE(testing::Message()
                     << "size " << size << ", group " << group << (float32 ? ", f32" : ", f16"));
        const Setting setting{.shape = {2 * group, 2, size}, .float32 = float32};
        check_attention(
            GetParam(), setting,
            {random_stream(random, setting, 29, 7), random_stream(random, setting, 9, 1)});
      }
    }
  }
}

TEST_P(Conformance, AttentionIsRightForARaggedBatchOverSeveralSegments) {
  for (const Setting& setting :
       {Setting{.shape = {3, 1, 80}}, Setting{.shape = {8, 2, 16}, .float32 = true}}) {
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

TEST_P(Conformance, NeitherThreadsNorChunksNorNeighboursChangeABitOfAttention) {
  for (const Setting& setting :
       {Setting{.shape = {3, 1, 32}}, Setting{.shape = {2, 2, 16}, .window = 250, .float32 = true},
        Setting{.shape = {4, 1, 16}, .window = 5}}) {
    SCOPED_TRACE(testing::Message() << "window " << setting.window);
    const Stream stream = random_stream(random, setting, 485, 50);
    const Result alone = PagedRun(GetParam(), setting, {stream}, 1).run()[0];
    ASSERT_TRUE(within(alone.out, attention(setting, stream, alone)));
    for (const auto& [threads, chunk] : {std::pair{1, 1}, {2, 1}, {3, 7}, {5, 50}}) {
      EXPECT_TRUE(
          identical(PagedRun(GetParam(), setting, {stream}, threads).run(chunk)[0].out, alone.out))
          << threads << " threads, chunks of " << chunk;
    }

    Stream broken = random_stream(random, setting, 40, 3);
    std::ranges::fill(broken.k, NAN);
    const std::vector<Stream> batch = {broken, stream, random_stream(random, setting, 0, 70)};
    EXPECT_TRUE(identical(PagedRun(GetParam(), setting, batch).run(33)[1].out, alone.out));
  }
}

}  // namespace
}  // namespace weft
