// The life of a step: recorded, replayed, queued behind another, or cut short.

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "base/arithmetic.h"
#include "unit/backend/conformance.h"
#include "weft/error.h"

namespace weft {
namespace {

constexpr int kStepVocabulary = 300;
constexpr int kStepWidth = 64;
constexpr int kMostRows = 6;
constexpr int kLayers = 2;  // Attention, and then a recurrent layer.
constexpr int kStreams = 4;
constexpr int kMostBlocks = 3;
constexpr HeadShape kHeads{1, 1, kStepWidth};
constexpr RecurrentShape kRecurrent{1, 2, 16, 32, 3};
constexpr int kChannels = 2 * 16 + kStepWidth;

// One step, with all the host memory that it points to.
struct Plan {
  std::vector<int> streams;
  int rows_each = 1;
  std::vector<TokenId> tokens;
  std::vector<SampleRow> samples;  // For the last row of each stream.
  size_t spare_pages = 0;          // Lengthens the first stream's table.
};

struct Outcome {
  std::vector<Token> tokens;
  Floats logits;
};

// A model with every operation that looks at a step, and the streams that it is working on.
class TinyModel {
 public:
  TinyModel(const BackendCase& backend, bool graphs) : device(backend), graphs_(graphs) {
    const size_t page = round_up(
        std::max(device->page_bytes(kHeads), device->state_bytes(kRecurrent)), kPageAlignment);
    pool_ = device.allocate(page * kStreams * (kMostBlocks + 1));
    size_t taken = 0;
    for (Stream& stream : streams_) stream.state = {kNoPage, page_at(page * taken++)};
    for (int block = 0; block < kMostBlocks; ++block) {
      for (Stream& stream : streams_) {
        stream.pages.insert(stream.pages.end(), {page_at(page * taken++), kNoPage});
      }
    }
  }

  // Queues a step, and then spoils its host memory, as a caller may.
  StepTicket queue(const Plan& plan) {
    begin(plan);
    mix();
    finish(plan);
    const StepTicket ticket = device->end_step();
    std::ranges::fill(tokens_, 0);
    std::ranges::fill(samples_, SampleRow{});
    for (std::vector<PageId>& table : tables_) std::ranges::fill(table, kNoPage);
    for (const int stream : plan.streams) streams_[stream].length += plan.rows_each;
    return ticket;
  }

  std::vector<Token> wait(StepTicket ticket) {
    const std::span<const Token> tokens = device->wait(ticket);
    return {tokens.begin(), tokens.end()};
  }

  Outcome run(const Plan& plan) {
    Outcome outcome{wait(queue(plan)), device.read(logits_, kMostRows * kStepVocabulary)};
    outcome.logits.resize(plan.streams.size() * kStepVocabulary);
    return outcome;
  }

  // As far as the first operation, which changes no page.
  void begin(const Plan& plan) {
    const size_t count = plan.streams.size();
    tokens_ = plan.tokens;
    tables_.assign(count, {});
    saves_.assign(count, {});
    sequences_.clear();
    output_rows_.clear();
    for (size_t i = 0; i < count; ++i) {
      const Stream& stream = streams_[plan.streams[i]];
      const int first_row = static_cast<int>(i) * plan.rows_each;
      const int blocks = ceil_div(stream.length + plan.rows_each, kPageTokens);
      tables_[i] = stream.pages;
      tables_[i].resize(blocks * kLayers + (i == 0 ? plan.spare_pages : 0), kNoPage);
      saves_[i] = {plan.rows_each, stream.state};
      sequences_.push_back({first_row, plan.rows_each, stream.length, tables_[i]});
      if (stream.length > 0) sequences_.back().state = stream.state;
      sequences_.back().saves = {&saves_[i], 1};
      output_rows_.push_back(first_row + plan.rows_each - 1);
    }
    device->begin_step({.layers = kLayers,
                        .tokens = tokens_,
                        .sequences = sequences_,
                        .output_rows = output_rows_,
                        .graph = graphs_ ? 100 * count + plan.rows_each : 0});
    device->run(op::Embed{table_, hidden_});
  }

  // The launches that were queued or recorded, or 0 on the CPU.
  int64_t samplings() const { return device.gpu() ? device.launches("sample.choose") : 0; }

  Device device;

 private:
  struct Stream {
    int length = 0;
    std::vector<PageId> pages;
    std::array<PageId, kLayers> state{};
  };

  Buffer* rows(int width) { return device.nans(kMostRows * width); }
  const Buffer* floats(int count, float low, float high) {
    return device.load(random_.floats(count, low, high));
  }
  op::Projection projection(int width, Buffer* out) {
    const Floats weights = random_.floats(width * kStepWidth, -0.3f, 0.3f);
    return {{device.load_matrix(float_matrix(DType::BF16, kStepWidth, weights))}, out};
  }

  void mix() {
    const int count = static_cast<int>(tokens_.size());
    Buffer* q = for_attention_[0].out;
    device->run(op::RotaryTable{frequencies_, kStepWidth / 2, 1, rotary_});
    device->run(op::Project{count, hidden_, norm_, for_attention_});
    device->run(op::RotateAndStore{.layer = 0,
                                   .shape = kHeads,
                                   .q = q,
                                   .k = for_attention_[1].out,
                                   .v = for_attention_[2].out,
                                   .rotary_table = rotary_,
                                   .pairs = kStepWidth / 2,
                                   .pool = pool_});
    device->run(op::Attend{0, kHeads, q, pool_, 0.1f, 0, mixed_});
    device->run(op::Add{count, kStepWidth, hidden_, mixed_, {}, hidden_});
    device->run(op::Project{count, hidden_, norm_, for_recurrence_});
    device->run(op::Recur{1, kRecurrent, for_recurrence_[0].out, q, for_recurrence_[1].out,
                          for_recurrence_[2].out, convolution_, rates_, rates_, Norm{}, pool_,
                          mixed_});
    device->run(op::Add{count, kStepWidth, hidden_, mixed_, norm_, hidden_});
  }

  void finish(const Plan& plan) {
    samples_ = plan.samples;
    device->run(op::KeepOutputRows{hidden_, kStepWidth});
    device->run(op::Project{static_cast<int>(samples_.size()), hidden_, norm_, {&output_, 1}});
    device->run(op::Sample{logits_, kStepVocabulary, samples_});
  }

  bool graphs_;
  Random random_{7};
  Buffer* hidden_ = rows(kStepWidth);
  Buffer* mixed_ = rows(kStepWidth);
  Buffer* rotary_ = rows(kStepWidth);
  Buffer* logits_ = rows(kStepVocabulary);
  Buffer* pool_ = nullptr;
  const Embedding* table_ = device.load_embedding(
      float_matrix(DType::F32, kStepWidth, random_.floats(kStepVocabulary* kStepWidth)));
  Norm norm_{floats(kStepWidth, 0.5f, 1.5f), 1e-5f};
  const Buffer* frequencies_ = floats(kStepWidth / 2, 0.01f, 1);
  const Buffer* convolution_ = floats(kChannels * kRecurrent.taps, -1, 1);
  const Buffer* rates_ = floats(kRecurrent.value_heads, -0.3f, -0.1f);
  std::array<op::Projection, 3> for_attention_{projection(kStepWidth, rows(kStepWidth)),
                                               projection(kStepWidth, rows(kStepWidth)),
                                               projection(kStepWidth, rows(kStepWidth))};
  std::array<op::Projection, 3> for_recurrence_{projection(kChannels, rows(kChannels)),
                                                projection(2, rows(2)), projection(2, rows(2))};
  op::Projection output_ = projection(kStepVocabulary, logits_);
  std::array<Stream, kStreams> streams_;

  std::vector<TokenId> tokens_;
  std::vector<std::vector<PageId>> tables_;
  std::vector<StateSave> saves_;
  std::vector<StepSequence> sequences_;
  std::vector<int> output_rows_;
  std::vector<SampleRow> samples_;
};

SampleRow any_settings(Random& random) {
  static constexpr LogitEdit kEdits[] = {{3, 1, 4}, {299, 2, 5}, {150, 0.5f, 3}};
  static constexpr uint32_t kAllowed[ceil_div(kStepVocabulary, 32)] = {0xf0f, 0, 0, 0, 0x7fffffff};
  const auto sometimes = [&] { return random.between(0, 2) == 0; };
  SampleRow row{.seed = random.bits(), .position = random.between(0, 99)};
  if (!sometimes()) row.temperature = random.uniform(0.5f, 2);
  if (sometimes()) row.top_k = random.between(2, 50);
  if (sometimes()) row.top_p = random.uniform(0.3f, 0.9f);
  if (sometimes()) row.min_p = 0.1f;
  if (sometimes()) row.edits = std::span(kEdits).first(random.between(1, 3));
  if (sometimes()) row.allowed = kAllowed;
  if (sometimes()) row.logprobs = random.between(0, 4);
  if (random.between(0, 8) == 0) row.forced = random.between(0, kStepVocabulary - 1);
  return row;
}

Plan any_plan(Random& random, int streams, int rows_each = 1) {
  Plan plan{std::vector<int>(kStreams), rows_each};
  std::iota(plan.streams.begin(), plan.streams.end(), 0);
  random.shuffle(plan.streams);
  plan.streams.resize(streams);
  plan.tokens.resize(streams * rows_each);
  for (TokenId& token : plan.tokens) token = random.between(0, kStepVocabulary - 1);
  for (int i = 0; i < streams; ++i) plan.samples.push_back(any_settings(random));
  return plan;
}

// Ids are small enough to be exact as floats.
Floats flattened(const std::vector<Token>& tokens) {
  Floats all;
  for (const Token& token : tokens) {
    EXPECT_NE(token.id, kNoToken);
    all.insert(all.end(), {static_cast<float>(token.id), token.logprob});
    for (const Candidate& candidate : token.likeliest) {
      all.insert(all.end(), {static_cast<float>(candidate.id), candidate.logprob});
    }
  }
  return all;
}

testing::AssertionResult agree(TinyModel& model, TinyModel& eager, const Plan& plan) {
  const Outcome actual = model.run(plan);
  const Outcome expected = eager.run(plan);
  testing::AssertionResult logits = identical(actual.logits, expected.logits);
  if (!logits) return logits << ", in the logits";
  return identical(flattened(actual.tokens), flattened(expected.tokens));
}

TEST_P(Conformance, AReplayedStepGivesTheBitsOfAnEagerOneWhateverItsTokensPagesAndSampling) {
  constexpr int kSteps = 36;  // Takes the streams into their second block.
  constexpr std::pair<int, int> kShapes[] = {{3, 1}, {2, 3}, {1, 6}};
  TinyModel replayed(GetParam(), true);
  TinyModel eager(GetParam(), false);
  for (int step = 0; step < kSteps; ++step) {
    const auto [streams, rows_each] = kShapes[step % 3];
    ASSERT_TRUE(agree(replayed, eager, any_plan(random, streams, rows_each))) << "step " << step;
  }
  if (!replayed.device->replays_graphs()) return;
  EXPECT_EQ(replayed.samplings(), std::ssize(kShapes)) << "each key is recorded once";
  EXPECT_EQ(eager.samplings(), kSteps);
}

TEST_P(Conformance, GraphsAreRecordedAgainWhenAStepOutgrowsItsMemory) {
  TinyModel replayed(GetParam(), true);
  TinyModel eager(GetParam(), false);
  for (const int spare_pages : {0, 0, 600'000, 0, 600'000}) {
    for (const int streams : {2, 3}) {
      Plan plan = any_plan(random, streams);
      plan.spare_pages = streams == 2 ? spare_pages : 0;
      ASSERT_TRUE(agree(replayed, eager, plan)) << spare_pages;
    }
  }
  if (!replayed.device->replays_graphs()) return;
  EXPECT_EQ(replayed.samplings(), 4) << "two keys, before and after one growth";
}

TEST_P(Conformance, StepsQueuedTwoAtATimeChooseWhatTheyWouldOneByOne) {
  for (const bool graphs : {false, true}) {
    TinyModel ahead(GetParam(), graphs);
    TinyModel one_by_one(GetParam(), false);
    Plan plan = any_plan(random, 3);
    std::vector<Token> expected = one_by_one.run(plan).tokens;
    StepTicket ticket = ahead.queue(plan);
    for (int step = 0; step < 6; ++step) {
      plan = any_plan(random, 3);
      if (step == 3) plan.spare_pages = 600'000;
      plan.tokens[0] = previous_output(2);
      plan.tokens[2] = previous_output(1);
      const StepTicket next = ahead.queue(plan);
      ASSERT_TRUE(identical(flattened(ahead.wait(ticket)), flattened(expected))) << step;
      ticket = next;
      plan.tokens[0] = expected[2].id;
      plan.tokens[2] = expected[1].id;
      expected = one_by_one.run(plan).tokens;
    }
    EXPECT_TRUE(identical(flattened(ahead.wait(ticket)), flattened(expected)));
  }
}

TEST_P(Conformance, AStepWithVeryManyOutputsStillSeesTheLastChoices) {
  constexpr int kRows = 16'400;
  Device device(GetParam());
  const op::Embed embed{device.load_embedding(float_matrix(DType::F32, 1, Floats{10, 20, 30})),
                        device.nans(kRows)};
  const SampleRow greedy;
  device.step(PlainStep(1).input(), op::Sample{device.load(Floats{0, 0, 1}), 3, {&greedy, 1}});
  device.step(PlainStep(std::vector(kRows, previous_output(0))).input(), embed);
  EXPECT_TRUE(identical(device.read(embed.out, kRows), Floats(kRows, 30)));
}

TEST_P(Conformance, AStepThatIsCutShortLeavesTheBackEndUsable) {
  TinyModel replayed(GetParam(), true);
  TinyModel eager(GetParam(), false);
  for (int round = 0; round < 2; ++round) {  // While it is recorded, and while it is replayed.
    const Plan plan = any_plan(random, 2);
    replayed.begin(plan);
    ASSERT_TRUE(agree(replayed, eager, plan)) << round;
  }

  const Plan plan = any_plan(random, 3);
  const Buffer* buffer = replayed.device.load(Floats{1, 2});
  replayed.begin(plan);
  if (GetParam().is_gpu) {
    EXPECT_THROW(replayed.device->run(op::Recur{.shape = {1, 1, 4096, 16, 1}}), Error);
  }
  EXPECT_EQ(replayed.device.read(buffer, 2), (Floats{1, 2}));
  EXPECT_TRUE(agree(replayed, eager, plan));
}

TEST_P(Conformance, ReadsAndWritesKeepTheirPlacesAmongTheOperationsOfAStep) {
  Device device(GetParam());
  Buffer* in = device.load(Floats{1, 2});
  Buffer* sum = device.allocate(2 * sizeof(float));
  const op::Add add{1, 2, sum, in, {}, sum};
  const PlainStep step(1);
  Floats values(2);
  device->begin_step(step.input());
  device->run(add);
  values = {10, 20};
  device->write(*in, values);
  values = {NAN, NAN};
  device->run(add);
  device->read(*sum, values);
  EXPECT_EQ(values, (Floats{11, 22}));
  device->run(add);
  const StepTicket ticket = device->end_step();
  device->write(*in, Floats{NAN, NAN});
  device->wait(ticket);
  device->read(*sum, values);
  EXPECT_EQ(values, (Floats{21, 42}));
}

}  // namespace
}  // namespace weft
