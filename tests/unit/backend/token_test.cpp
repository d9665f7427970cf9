// The operations at both ends of a step: from tokens to rows, and from rows to tokens.

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/arithmetic.h"
#include "unit/backend/conformance.h"

namespace weft {
namespace {

constexpr int kVocabularies[] = {1, 2, 7, 16, 33, 1003};

// Every row has the same logits.
std::vector<Token> sample(Device& device, const Floats& logits,
                          const std::vector<SampleRow>& rows) {
  Floats all;
  for (size_t i = 0; i < rows.size(); ++i) all.insert(all.end(), logits.begin(), logits.end());
  return device.step(PlainStep(static_cast<int>(rows.size())).input(),
                     op::Sample{device.load(all), static_cast<int>(logits.size()), rows});
}

Token sample_one(Device& device, const Floats& logits, const SampleRow& row) {
  return sample(device, logits, std::vector(1, row)).at(0);
}

std::vector<SampleRow> at_positions(const SampleRow& row, int count) {
  std::vector<SampleRow> rows(count, row);
  for (int i = 0; i < count; ++i) rows[i].position = i;
  return rows;
}

template <class Number>
std::vector<TokenId> best_first(const std::vector<Number>& logits) {
  std::vector<TokenId> order(logits.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, [&](TokenId a, TokenId b) {
    return logits[a] != logits[b] ? logits[a] > logits[b] : a < b;
  });
  return order;
}

// Each token's chance, by sorting the whole vocabulary.
std::vector<double> chances(const Floats& raw, const SampleRow& row) {
  std::vector<double> logits(raw.begin(), raw.end());
  for (const auto& [token, repetition, bias] : row.edits) {
    logits[token] = (raw[token] > 0 ? raw[token] / repetition : raw[token] * repetition) + bias;
  }
  for (size_t id = 0; id < logits.size() && !row.allowed.empty(); ++id) {
    if ((row.allowed[id / 32] & (1u << id % 32)) == 0) logits[id] = -INFINITY;
  }
  std::vector<TokenId> order = best_first(logits);
  std::vector<double> result(logits.size());
  if (row.temperature == 0) {
    result[order[0]] = 1;
    return result;
  }

  const auto weight = [&](TokenId id) {
    return std::exp((logits[id] - logits[order[0]]) / row.temperature);
  };
  if (row.top_k > 0 && row.top_k < std::ssize(order)) order.resize(row.top_k);
  double mass = 0;
  for (const TokenId id : order) mass += weight(id);
  double kept = 0;
  for (const TokenId id : order) {
    if (weight(id) < row.min_p) break;
    result[id] = weight(id);
    kept += weight(id);
    if (row.top_p < 1 && kept >= row.top_p * mass) break;
  }
  for (double& chance : result) chance /= kept;
  return result;
}

// Tokens share out [0, 1) in order of id, and the draw picks one.
testing::AssertionResult draws_agree(Device& device, const Floats& logits, const SampleRow& row,
                                     int draws = 24) {
  constexpr double kSlack = 2e-6;
  const std::vector<double> chance = chances(logits, row);
  const std::vector<Token> tokens = sample(device, logits, at_positions(row, draws));
  for (int position = 0; position < draws; ++position) {
    const TokenId id = tokens.at(position).id;
    const double draw = uniform_draw(row.seed, position);
    if (id >= 0 && id < std::ssize(chance) && chance[id] > 0) {
      const double begin = std::accumulate(chance.begin(), chance.begin() + id, 0.0);
      if (draw >= begin - kSlack && draw < begin + chance[id] + kSlack) continue;
    }
    return testing::AssertionFailure()
           << "chose " << id << " of " << logits.size() << " for a draw of " << draw
           << " at temperature " << row.temperature << ", top-k " << row.top_k << ", top-p "
           << row.top_p << ", min-p " << row.min_p;
  }
  return testing::AssertionSuccess();
}

constexpr SampleRow kFilters[] = {
    {},
    {.temperature = 1},
    {.temperature = 0.05f},
    {.temperature = 1e-30f, .top_k = 1},
    {.temperature = 30},
    {.temperature = 1, .top_k = 1},
    {.temperature = 2, .top_k = 2},
    {.temperature = 2, .top_k = 40},
    {.temperature = 1, .top_k = 1'000'000},
    {.temperature = 1, .top_p = 0},
    {.temperature = 0.7f, .top_p = 0.31f},
    {.temperature = 1.5f, .top_p = 0.93f},
    {.temperature = 1, .min_p = 0.2f},
    {.temperature = 1, .min_p = 1},
    {.temperature = 3, .top_k = 10, .top_p = 0.63f},
    {.temperature = 3, .top_k = 300, .top_p = 0.83f, .min_p = 0.5f},
};

TEST_P(Conformance, SampleAgreesWithSortingTheVocabulary) {
  Device device(GetParam());
  for (const int vocabulary : kVocabularies) {
    for (SampleRow row : kFilters) {
      row.seed = random.bits();
      // All negative, so that a zero beyond the end of the row would win.
      EXPECT_TRUE(draws_agree(device, random.floats(vocabulary, -20, -10), row));
    }
  }
}

TEST_P(Conformance, SampleAgreesOnALargeVocabularyWithALongTail) {
  Device device(GetParam());
  Floats logits = random.floats(49'153, -4, 4);
  for (int i = 0; i < 30; ++i) logits[random.between(0, 49'152)] += 9;
  EXPECT_TRUE(draws_agree(device, logits, {.temperature = 1}, 8));
  EXPECT_TRUE(draws_agree(device, logits, {.temperature = 1, .top_p = 0.9f}, 8));
  EXPECT_TRUE(draws_agree(device, logits, {.temperature = 1, .top_k = 50, .top_p = 0.9f}, 8));
}

TEST_P(Conformance, SampleAgreesOnAVocabularyOfMoreThanAQuarterOfAMillion) {
  Device device(GetParam());
  Floats logits = random.floats(262'400, -6, 0);
  for (const int id : {5, 131'072, 262'143, 262'399}) logits[id] = random.uniform(8, 9);
  const int draws = GetParam().is_emulated ? 1 : 8;
  EXPECT_TRUE(draws_agree(device, logits, {.temperature = 1, .top_p = 0.7f}, draws));
  EXPECT_TRUE(draws_agree(device, logits, {.temperature = 4, .top_k = 2000}, draws));
  logits.back() = 10;
  EXPECT_EQ(sample_one(device, logits, {}).id, 262'399);
}

TEST_P(Conformance, FiltersFindTheirEdgeAmongThousandsOfEqualOrNearlyEqualLogits) {
  Device device(GetParam());
  for (const float spread : {0.0f, 1e-4f}) {
    Floats logits = random.floats(5000, 1, 1 + spread);
    logits[17] = 3;
    logits[4000] = -9;
    for (const SampleRow& row : {SampleRow{.temperature = 1, .top_k = 5},
                                 SampleRow{.temperature = 1, .top_k = 2500, .top_p = 0.01f},
                                 SampleRow{.temperature = 1, .top_p = 0.6f}}) {
      EXPECT_TRUE(draws_agree(device, logits, row, 8));
    }
    const std::vector<TokenId> order = best_first(logits);
    const Token token = sample_one(device, logits, {.logprobs = 100});
    ASSERT_EQ(token.likeliest.size(), 100u);
    for (int i = 0; i < 100; ++i) EXPECT_EQ(token.likeliest[i].id, order[i]) << i;
  }
}

TEST_P(Conformance, MinusZeroTiesWithZeroAndMinusInfinityIsNeverDrawn) {
  Device device(GetParam());
  Floats logits(700, -INFINITY);
  logits[300] = -0.0f;
  logits[301] = logits[699] = 0;
  for (const SampleRow& row : kFilters) EXPECT_TRUE(draws_agree(device, logits, row, 8));
  const Token token = sample_one(device, logits, {.logprobs = 5});
  std::vector<TokenId> ids;
  ids.reserve(token.likeliest.size());
  for (const Candidate& candidate : token.likeliest) ids.push_back(candidate.id);
  EXPECT_EQ(ids, (std::vector{300, 301, 699, 0, 1}));
}

TEST_P(Conformance, EditsAndTheMaskReachEveryPartOfALargeVocabulary) {
  constexpr int kVocabulary = 9001;
  Device device(GetParam());
  const Floats logits = random.floats(kVocabulary, -3, 3);
  std::vector<uint32_t> allowed(kVocabulary / 32 + 1);
  for (uint32_t& word : allowed) word = random.bits();
  std::vector<LogitEdit> edits;
  for (TokenId id = kVocabulary - 1; id >= 0; id -= 8) {
    edits.push_back({id, random.uniform(0.5, 2), random.uniform(-4, 4)});
  }
  for (const float temperature : {0.0f, 1.0f}) {
    EXPECT_TRUE(draws_agree(device, logits,
                            {.temperature = temperature, .edits = edits, .allowed = allowed}, 4));
  }
}

TEST_P(Conformance, TiesGoToTheLowerId) {
  Device device(GetParam());
  for (const int levels : {1, 4}) {
    Floats logits(101);
    for (float& logit : logits) logit = static_cast<float>(random.between(1, levels));
    for (const SampleRow& row : kFilters) EXPECT_TRUE(draws_agree(device, logits, row));
  }
}

TEST_P(Conformance, AGreedyChoiceSeesTheWholeOfALargeVocabulary) {
  Device device(GetParam());
  for (const int place : {0, 1023, 1024, 3000, 5002}) {
    Floats logits = random.floats(5003);
    logits[place] = logits.back() = 100;
    EXPECT_EQ(sample_one(device, logits, {}).id, place);
    logits[5002 - place] = NAN;
    EXPECT_EQ(sample_one(device, logits, {}).id, kNoToken) << place;
  }
}

TEST_P(Conformance, TopKKeepsTheLargestLogitsHoweverHotTheTemperature) {
  Device device(GetParam());
  const Floats logits = {1.000f, 1.001f, 1.004f, 1.002f, 1.003f};
  const LogitEdit edit{.token = 0, .bias = 0.005f};
  EXPECT_TRUE(draws_agree(device, logits, {.temperature = 1e6f, .top_k = 2}));
  EXPECT_TRUE(draws_agree(device, logits, {.temperature = 1e6f, .top_k = 3, .edits = {&edit, 1}}));
}

TEST_P(Conformance, EditsAndTheMaskComeBeforeTheFilters) {
  Device device(GetParam());
  for (SampleRow row : kFilters) {
    const Floats logits = random.floats(71, -3, 3);
    std::vector<LogitEdit> edits = {{best_first(logits)[0], 1, -INFINITY}};
    for (TokenId id = 0; id < 71; id += 2) {
      if (id != edits[0].token)
        edits.push_back({id, random.uniform(0.5, 2), random.uniform(-2, 2)});
    }
    const uint32_t allowed[] = {random.bits(), random.bits(), random.bits()};
    row.edits = edits;
    EXPECT_TRUE(draws_agree(device, logits, row));
    row.allowed = allowed;
    EXPECT_TRUE(draws_agree(device, logits, row));
    row.edits = {};
    EXPECT_TRUE(draws_agree(device, logits, row));
  }
}

TEST_P(Conformance, DrawsFollowTheDistributionAcrossPositionsAndAcrossSeeds) {
  constexpr int kDraws = 6000;
  const std::vector<double> expected = {0.3, 0.02, 0.08, 0.25, 0.15, 0.01, 0.19};
  Floats logits;
  for (const double chance : expected) logits.push_back(static_cast<float>(2 * std::log(chance)));
  const std::vector<SampleRow> by_position = at_positions({.temperature = 2}, kDraws);
  std::vector<SampleRow> by_seed(kDraws, {.temperature = 2});
  for (int i = 0; i < kDraws; ++i) by_seed[i].seed = i;

  Device device(GetParam());
  for (const std::vector<SampleRow>& rows : {by_position, by_seed}) {
    std::vector<int> counts(expected.size());
    for (const Token& token : sample(device, logits, rows)) ++counts.at(token.id);
    double chi_square = 0;
    for (size_t id = 0; id < counts.size(); ++id) {
      chi_square += std::pow(counts[id] - kDraws * expected[id], 2) / (kDraws * expected[id]);
    }
    EXPECT_LT(chi_square, 22.46);  // One fair run in 1,000 exceeds it, at 6 degrees of freedom.
  }
}

TEST_P(Conformance, LogProbabilitiesAreTheModelsOwnWithTheLikeliestFirst) {
  Device device(GetParam());
  for (const int vocabulary : kVocabularies) {
    Floats logits = random.floats(vocabulary, 95, 105);
    logits[vocabulary / 2] = logits[0] = 104.5f;
    double total = 0;
    for (const double logit : logits) total += std::exp(logit);
    const std::vector<TokenId> order = best_first(logits);
    const LogitEdit edit{vocabulary - 1, 2, 1000};
    for (const int count : {0, 1, 5, 100}) {
      SCOPED_TRACE(testing::Message() << count << " of " << vocabulary);
      const Token token =
          sample_one(device, logits, {.temperature = 0.3f, .edits = {&edit, 1}, .logprobs = count});
      ASSERT_EQ(token.id, edit.token);
      EXPECT_NEAR(token.logprob, logits[token.id] - std::log(total), 3e-6);
      ASSERT_EQ(std::ssize(token.likeliest), std::min(count, vocabulary));
      for (size_t i = 0; i < token.likeliest.size(); ++i) {
        EXPECT_EQ(token.likeliest[i].id, order[i]);
        EXPECT_NEAR(token.likeliest[i].logprob, logits[order[i]] - std::log(total), 3e-6);
      }
    }
  }
  for (int step = 0; step < 2; ++step) {
    EXPECT_TRUE(sample_one(device, {1, 2, 3}, {}).likeliest.empty()) << "left from an earlier step";
  }
}

TEST_P(Conformance, AForcedTokenIsScoredHoweverUnlikely) {
  Device device(GetParam());
  const Token token = sample_one(device, {0, -500, 0}, {.top_k = 1, .forced = 1, .logprobs = 0});
  EXPECT_EQ(token.id, 1);
  EXPECT_FLOAT_EQ(token.logprob, -500 - std::log(2.0f));
}

TEST_P(Conformance, ALogitThatIsNotANumberGivesNoToken) {
  Device device(GetParam());
  for (const float bad : {NAN, INFINITY}) {
    for (const int place : {0, 17, 34}) {
      Floats logits = random.floats(35);
      logits[place] = bad;
      for (const SampleRow& row : {SampleRow{}, SampleRow{.temperature = 1, .top_p = 0.5f},
                                   SampleRow{.forced = 3, .logprobs = 2}}) {
        EXPECT_EQ(sample_one(device, logits, row).id, kNoToken) << bad << " at " << place;
      }
    }
  }
}

TEST_P(Conformance, RulingOutEveryTokenGivesNoTokenInThatRowAlone) {
  const LogitEdit bans[] = {{0, 1, -INFINITY}, {1, 1, -INFINITY}, {2, 1, -INFINITY}};
  const uint32_t beyond_the_vocabulary[] = {~7u};
  Device device(GetParam());
  std::vector<TokenId> ids;
  for (const Token& token : sample(device, {1, 3, 2},
                                   {{.edits = bans},
                                    {},
                                    {.temperature = 1, .edits = bans, .logprobs = 1},
                                    {.temperature = 1, .allowed = beyond_the_vocabulary},
                                    {.temperature = 1, .edits = std::span(bans).first(2)}})) {
    ids.push_back(token.id);
  }
  EXPECT_EQ(ids, (std::vector{kNoToken, 1, kNoToken, kNoToken, 2}));
}

TEST_P(Conformance, NeitherThreadsNorNeighboursChangeAChoiceOrItsLogProbability) {
  constexpr int kVocabulary = 333;
  std::vector<SampleRow> rows(std::begin(kFilters), std::end(kFilters));
  for (SampleRow& row : rows) {
    row.seed = random.bits();
    row.logprobs = 0;
  }
  const Floats logits = random.floats(rows.size() * kVocabulary, -4, 4);
  Device five(GetParam(), {.threads = 5});
  const std::vector<Token> together = five.step(PlainStep(static_cast<int>(rows.size())).input(),
                                                op::Sample{five.load(logits), kVocabulary, rows});
  Device one(GetParam(), {.threads = 1});
  for (size_t i = 0; i < rows.size(); ++i) {
    const auto first = logits.begin() + static_cast<int>(i) * kVocabulary;
    const Token alone = sample_one(one, Floats(first, first + kVocabulary), rows[i]);
    EXPECT_EQ(together.at(i).id, alone.id);
    EXPECT_EQ(together.at(i).logprob, alone.logprob);
  }
}

TEST_P(CpuConformance, ThreadsThatShareOneRowChangeNoBitOfItsChoice) {
  constexpr int kVocabulary = 20'011;
  const Floats logits = random.floats(kVocabulary, -6, 6);
  std::vector<uint32_t> allowed(ceil_div(kVocabulary, 32));
  for (uint32_t& word : allowed) word = random.bits() % 3 == 0 ? UINT32_MAX : random.bits();
  std::vector<LogitEdit> edits;
  for (TokenId id = 0; id < kVocabulary; id += 511) edits.push_back({id, 1.5f, 4});
  Device one(GetParam(), {.threads = 1});
  Device seven(GetParam(), {.threads = 7});
  for (SampleRow row : kFilters) {
    row.seed = random.bits();
    row.logprobs = 3;
    row.allowed = allowed;
    row.edits = edits;
    EXPECT_TRUE(draws_agree(seven, logits, row, 2));
    const Token alone = sample_one(one, logits, row);
    const Token shared = sample_one(seven, logits, row);
    EXPECT_EQ(shared.id, alone.id);
    EXPECT_EQ(shared.logprob, alone.logprob);
    EXPECT_EQ(shared.likeliest.at(2).id, best_first(logits)[2]);
  }
}

Floats pick_rows(const Floats& values, int width, const std::vector<int>& rows) {
  Floats picked;
  for (const int row : rows) {
    picked.insert(picked.end(), values.begin() + row * width, values.begin() + (row + 1) * width);
  }
  return picked;
}

TEST_P(Conformance, EmbedGivesEachTokensRowForEveryType) {
  std::vector<TokenId> tokens = {10, 0, 10};
  while (tokens.size() < 40) tokens.push_back(random.between(0, 10));
  Device device(GetParam());
  for (const DType type : all_types()) {
    const TestMatrix table = random_matrix(random, type, 11, is_quantized(type) ? 256 : 77);
    const Floats expected = pick_rows(table.weights, table.columns, tokens);
    for (const bool repack : {true, false}) {
      const op::Embed embed{device.load_embedding(table, repack), device.nans(expected.size())};
      device.step(PlainStep(tokens).input(), embed);
      EXPECT_TRUE(identical(device.read(embed.out, expected.size()), expected)) << info(type).name;
    }
  }
}

TEST_P(Conformance, EmbedScalesItsRows) {
  Device device(GetParam());
  const TestMatrix table = random_matrix(random, DType::BF16, 5, 77);
  Floats expected = pick_rows(table.weights, table.columns, {4, 1});
  for (float& value : expected) value *= 33.9f;
  const op::Embed embed{device.load_embedding(table), device.nans(expected.size()), 33.9f};
  device.step(PlainStep(std::vector{4, 1}).input(), embed);
  EXPECT_TRUE(identical(device.read(embed.out, expected.size()), expected));
}

TEST_P(Conformance, AStepMayTakeItsTokensFromOneThatHasNotBeenWaitedFor) {
  Device device(GetParam());
  const TestMatrix table = random_matrix(random, DType::F32, 4, 8);
  const op::Embed embed{device.load_embedding(table), device.nans(4 * 8)};
  const Buffer* first_logits = device.load(Floats{0, 0, 0, 1, 0, 0, 1, 0, NAN, 0, 0, 0});
  const Buffer* second_logits = device.load(Floats{0, 1, 0, 0, 1, 0, 0, 0, 0, 1, 0, 0, 0, 0, 1, 0});
  const std::vector<SampleRow> greedy(4);
  const PlainStep first(3);
  const PlainStep second(
      std::vector{previous_output(1), 1, previous_output(0), previous_output(2)});

  device->begin_step(first.input());
  device->run(op::Sample{first_logits, 4, std::span(greedy).first(3)});
  const StepTicket first_ticket = device->end_step();
  device->begin_step(second.input());
  device->run(embed);
  device->run(op::Sample{second_logits, 4, greedy});
  const StepTicket second_ticket = device->end_step();

  const std::span<const Token> first_tokens = device->wait(first_ticket);
  const std::span<const Token> second_tokens = device->wait(second_ticket);
  ASSERT_EQ(first_tokens.size(), 3u);
  ASSERT_EQ(second_tokens.size(), 4u);
  EXPECT_EQ(first_tokens[0].id, 3);
  EXPECT_EQ(second_tokens[0].id, 1);
  // The last row follows kNoToken. It may hold anything, but must do no harm.
  const Floats rows = device.read(embed.out, 4 * 8);
  EXPECT_TRUE(identical(std::span(rows).first(3 * 8), pick_rows(table.weights, 8, {2, 1, 3})));
  EXPECT_TRUE(device.step(first.input()).empty()) << "a step without Sample chooses nothing";
}

TEST_P(Conformance, KeepOutputRowsMovesThemToTheFrontInOrder) {
  constexpr int kWidth = 19;
  Device device(GetParam());
  const Floats values = random.floats(6 * kWidth);
  const PlainStep step(6);
  for (const std::vector<int>& rows :
       {std::vector{5}, {0, 1, 2, 3, 4, 5}, {1, 2, 3, 4, 5}, {0, 2, 3, 5}}) {
    StepInput input = step.input();
    input.output_rows = rows;
    Buffer* buffer = device.load(values);
    device.step(input, op::KeepOutputRows{buffer, kWidth});
    const Floats kept = device.read(buffer, values.size());
    EXPECT_TRUE(
        identical(std::span(kept).first(rows.size() * kWidth), pick_rows(values, kWidth, rows)));
  }
}

TEST_P(Conformance, KeepOutputRowsLosesNoneOfThousandsThatEachMoveOverAnother) {
  constexpr int kRows = 3000;
  constexpr int kWidth = 70;
  Device device(GetParam());
  const Floats values = random.floats(kRows * kWidth);
  std::vector<int> rows;
  for (int row = 1; row < kRows; ++row) {
    if (row % 700 != 0) rows.push_back(row);
  }
  const PlainStep step(kRows);
  StepInput input = step.input();
  input.output_rows = rows;
  Buffer* buffer = device.load(values);
  device.step(input, op::KeepOutputRows{buffer, kWidth});
  const Floats kept = device.read(buffer, values.size());
  EXPECT_TRUE(
      identical(std::span(kept).first(rows.size() * kWidth), pick_rows(values, kWidth, rows)));
  EXPECT_TRUE(device.ran("rows.keep"));
}

}  // namespace
}  // namespace weft
