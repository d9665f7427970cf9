#include <gmock/gmock.h>

#include "engine/engine_core.h"
#include "engine_fixture.h"
#include "support/pretend_gpu.h"

namespace weft {
namespace {

using testing::ElementsAre;

// Whole requests on a pretend GPU, beside the same on the CPU.
class OnAGpu : public EngineTest {
 protected:
  void start(Config config = {.speculative = {.kind = Speculation::Off}}) {
    config.model = model.write();
    config.backend = "cpu";
    config.threads = 1;
    config.max_batch_size = 4;
    config.max_num_tokens = config.max_num_tokens.value_or(32);
    gpu.emplace(config, "", std::make_unique<PretendGpu>());
    cpu.emplace(config);
  }

  Job job_for(const std::string& prompt, int max_tokens) {
    Job job;
    job.prompt = cpu->text().encode_tokens({prompt.begin(), prompt.end()});
    job.sampling = {.temperature = 1.0f, .seed = 7, .logprobs = 0};
    job.sampling.max_tokens = max_tokens;
    return job;
  }

  static std::vector<ReplyUpdate> run(EngineCore& core, const std::vector<Job>& jobs) {
    std::map<RequestId, size_t> places;
    for (const Job& job : jobs) places.emplace(core.submit(core.prepare(job)), places.size());
    std::vector<ReplyUpdate> replies(jobs.size());
    while (!core.idle()) {
      const std::vector<ReplyUpdate> updates = core.step();
      EXPECT_FALSE(updates.empty());
      for (const ReplyUpdate& update : updates) append(replies[places.at(update.id)], update);
    }
    return replies;
  }

  // Returns the GPU's replies, and leaves what they added to its counts in `overlapped`.
  std::vector<ReplyUpdate> expect_same(const std::vector<Job>& jobs) {
    const int64_t before = gpu->step_counts().overlapped;
    const std::vector<ReplyUpdate> expected = run(*cpu, jobs);
    std::vector<ReplyUpdate> actual = run(*gpu, jobs);
    overlapped = gpu->step_counts().overlapped - before;
    for (size_t i = 0; i < jobs.size(); ++i) {
      EXPECT_EQ(trace(actual[i]), trace(expected[i]));
      EXPECT_EQ(trace({.tokens = actual[i].scored}), trace({.tokens = expected[i].scored}));
      EXPECT_EQ(actual[i].text, expected[i].text);
      EXPECT_EQ(actual[i].finish, expected[i].finish);
    }
    return actual;
  }

  std::optional<EngineCore> gpu;
  std::optional<EngineCore> cpu;
  int64_t overlapped = 0;
};

TEST_F(OnAGpu, EveryStepButTheFirstIsPlannedAheadAndNoneFollowsTheLastToken) {
  start();
  expect_same({job_for(story, 10)});
  // Three chunks, and nine more tokens.
  EXPECT_EQ(overlapped, 11);
  EXPECT_EQ(gpu->step_counts().replayed, 9);
  EXPECT_THAT(gpu->step_counts().eager, ElementsAre(0, 3, 0, 0));
  EXPECT_THAT(cpu->step_counts().eager, ElementsAre(12, 0, 0, 0));
  EXPECT_EQ(cpu->step_counts().overlapped, 0);
}

TEST_F(OnAGpu, AReplyThatStopsNeverShowsItsExtraRow) {
  start();
  Job job = job_for("Hello", 20);
  job.end_tokens = {run(*cpu, {job})[0].tokens[4].id};
  for (int time = 0; time < 3; ++time) {
    EXPECT_EQ(expect_same({job})[0].finish, FinishReason::Stop);
    EXPECT_EQ(overlapped, 5);
  }
  expect_same({job_for("Before", 12), job, job_for("After", 12)});
}

TEST_F(OnAGpu, AReplyWithNoTokenToChooseFailsAlone) {
  start();
  Job hopeless = job_for("Hello", 20);
  for (TokenId token = 0; token < TinyModel::kVocabulary; ++token) {
    hopeless.sampling.logit_bias[token] = -INFINITY;
  }
  EXPECT_EQ(expect_same({hopeless, job_for("Beside", 8)})[0].finish, FinishReason::Failed);
  expect_same({job_for(std::string("Hello\0 again", 12), 8), job_for("Hello again", 8)});
}

TEST_F(OnAGpu, AReplyMayBePausedForRoomWhileItsTokenIsBeingChosen) {
  for (const std::vector<int>& windows : {std::vector<int>(), {20, 600}}) {
    start({.max_seq_len = 160,
           .kv_cache = {.max_tokens = 256, .max_attention_window = windows},
           .speculative = {.kind = Speculation::Off}});
    expect_same({job_for("A", 150), job_for("Bb", 140), job_for(story, 80), job_for("Ccc", 130)});
    EXPECT_GT(gpu->scheduler().preemptions(), 0);
    EXPECT_GT(overlapped, 150);
  }
}

TEST_F(OnAGpu, APromptIsScoredAcrossStepsThatOverlap) {
  start();
  Job job = job_for(story, 2);
  job.score_prompt = true;
  EXPECT_EQ(expect_same({job})[0].scored.size(), story.size() - 1);
  EXPECT_GT(overlapped, 2);
}

TEST_F(OnAGpu, NoStepIsPlannedAheadOfAMaskOrAPenaltyOrWhenThatIsOff) {
  start();
  Job masked = job_for("Hello", 10);
  masked.end_tokens = {run(*cpu, {masked})[0].tokens[2].id};
  masked.min_tokens = 6;
  Job penalised = job_for("Hello", 10);
  penalised.sampling.presence_penalty = 5;
  for (const Job& job : {masked, penalised}) {
    expect_same({job});
    EXPECT_EQ(overlapped, 0);
  }
  start({.scheduler = {.disable_overlap = true}, .speculative = {.kind = Speculation::Off}});
  expect_same({job_for("Hello", 10)});
  EXPECT_EQ(overlapped, 0);
}

TEST_F(OnAGpu, NewTextOverlapsAndRepeatedTextIsDrafted) {
  start({});
  // Its last token has come up before, which makes a guess that is too weak to wait for.
  EXPECT_EQ(expect_same({job_for("Hell", 30)})[0].drafted_tokens, 0);
  EXPECT_EQ(overlapped, 29);

  Job repeating = job_for("Hello", 200);
  repeating.sampling.logit_bias['a'] = 100;
  EXPECT_GT(expect_same({repeating})[0].accepted_tokens, 100);
  EXPECT_LT(overlapped, 50);
}

TEST_F(OnAGpu, ARowKeepsItsMaskWhenFillersFollowIt) {
  start({.speculative = {.max_draft_len = 3}});
  Job repeating = job_for(std::string(30, 'a'), 100);
  repeating.sampling.logit_bias['a'] = 100;
  Job held_back = job_for("Hello", 100);
  held_back.sampling.logit_bias['.'] = 100;
  held_back.end_tokens = {'.'};
  held_back.min_tokens = 10;
  EXPECT_EQ(expect_same({repeating, held_back})[1].tokens.size(), 11);
  EXPECT_GT(gpu->step_counts().padded_rows, 0);
}

TEST_F(OnAGpu, DummiesWithDraftsLongerThanABlockNeedOnlyTheOnePage) {
  start({.max_num_tokens = 64, .speculative = {.max_draft_len = 40}});
  EXPECT_EQ(gpu->plan().target.graphs.shapes.back(), (GraphShape{40, 1}));
  EXPECT_THAT(gpu->cache().pool().pinned(), ElementsAre(1));
}

TEST(StepCost, OnAGpuASlowFirstStepAndAWrongScaleLeaveRowsCheap) {
  StepCost cost = StepCost::for_gpu(size_t{16} << 30);
  cost.observe(20, 2.0);
  for (int step = 0; step < 50; ++step) cost.observe(1, 0.004);
  EXPECT_NEAR(cost.seconds(1), 0.004, 1e-4);
  EXPECT_LT(cost.row_seconds(), 0.004 / 100);
}

TEST_F(OnAGpu, ABatchWithNoGraphIsPaddedOrCountedAsEager) {
  for (const bool padding : {false, true}) {
    start({.speculative = {.kind = Speculation::Off},
           .graphs = {.batch_sizes = {1, 4}, .enable_padding = padding}});
    expect_same({job_for("One", 6), job_for("Two", 6), job_for("Three", 6)});
    const StepCounts& counts = gpu->step_counts();
    EXPECT_EQ(counts.replayed, padding ? 5 : 0);
    EXPECT_EQ(counts.padded_rows, padding ? 5 : 0);
    EXPECT_THAT(counts.eager, ElementsAre(0, 1, padding ? 0 : 5, 0));
  }
}

}  // namespace
}  // namespace weft
