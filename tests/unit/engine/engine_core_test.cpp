#include "engine/engine_core.h"

#include <gmock/gmock.h>

#include "engine_fixture.h"

namespace weft {
namespace {

// Allows one token at each place: those of a script, and then none.
class Script : public Constraint {
 public:
  explicit Script(TokenList tokens) : tokens_(std::move(tokens)) {}

  std::unique_ptr<Constraint> clone() const override { return std::make_unique<Script>(*this); }
  bool accept(TokenId token) override {
    if (is_over() || tokens_[next_] != token) return false;
    ++next_;
    return true;
  }
  void rewind(int tokens) override { next_ -= tokens; }
  bool fill(std::span<uint32_t> mask) override {
    std::ranges::fill(mask, 0);
    if (!is_over()) mask[tokens_[next_] / 32] = uint32_t{1} << tokens_[next_] % 32;
    return true;
  }
  std::string failure() const override { return is_over() ? "the script is over" : ""; }

 private:
  bool is_over() const { return next_ == tokens_.size(); }

  TokenList tokens_;
  size_t next_ = 0;
};

TokenList bytes_of(std::string_view text) { return {text.begin(), text.end()}; }

class EngineCoreTest : public EngineTest {
 protected:
  EngineCore& core() {
    if (core_) return *core_;
    Config config;
    config.model = model.write();
    config.backend = "cpu";
    config.threads = 1;
    config.max_num_tokens = 32;
    return core_.emplace(config);
  }

  Job job_for(TokenList prompt, int max_tokens) {
    Job job;
    job.prompt = core().text().encode_tokens(std::move(prompt));
    job.sampling.max_tokens = max_tokens;
    job.sampling.logprobs = 2;
    return job;
  }

  // The replies of the last job, with any that were submitted before it running beside them.
  std::vector<ReplyUpdate> run(const Job& job) {
    const RequestId id = core().submit(core().prepare(job));
    std::vector<ReplyUpdate> replies(job.n);
    while (!core().idle()) {
      for (const ReplyUpdate& update : core().step()) {
        if (update.id == id) append(replies[update.index], update);
      }
    }
    return replies;
  }

 private:
  std::optional<EngineCore> core_;
};

TEST_F(EngineCoreTest, EachReplyKeepsToItsConstraintAndRunsNoDraftThatBreaksIt) {
  const std::string text =
      "one two three, one two three, one two four, one two three, one two five";
  TokenList script = bytes_of(text);
  script.push_back(TinyModel::kImEnd);
  Job job = job_for(bytes_of("one two three, one two three, one two three, "), 200);
  job.constraint = std::make_shared<Script>(script);
  job.end_tokens = {TinyModel::kImEnd};
  job.sampling.temperature = 2;
  job.n = 2;
  for (const ReplyUpdate& reply : run(job)) {
    EXPECT_EQ(reply.text, text);
    EXPECT_EQ(reply.finish, FinishReason::Stop);
    EXPECT_GT(reply.accepted_tokens, 0);
    EXPECT_EQ(reply.accepted_tokens, reply.drafted_tokens);
  }
}

TEST_F(EngineCoreTest, AConstraintThatGivesUpEndsOnlyItsOwnReply) {
  const Job free = job_for(bytes_of(story), 20);
  const ReplyUpdate alone = run(free).front();
  Job bound = job_for(bytes_of("Say:"), 20);
  bound.constraint = std::make_shared<Script>(bytes_of("abc"));

  const ReplyUpdate failed = run(bound).front();
  EXPECT_EQ(failed.finish, FinishReason::Failed);
  EXPECT_EQ(failed.error, "the script is over");
  EXPECT_EQ(failed.text, "abc");

  core().submit(core().prepare(bound));
  EXPECT_EQ(trace(run(free).front()), trace(alone));
}

TEST_F(EngineCoreTest, MinTokensHoldsOffEndTokensAndStopStrings) {
  Job job = job_for(bytes_of(story), 20);
  job.end_tokens = {TinyModel::kImEnd};
  job.sampling.logit_bias = {{TinyModel::kImEnd, 200}, {'x', 100}};
  EXPECT_EQ(run(job).front().text, "");
  job.min_tokens = 5;
  EXPECT_EQ(run(job).front().text, "xxxxx");

  job.sampling.logit_bias = {{'x', 100}};
  job.rules.stop = {"x"};
  const ReplyUpdate stopped = run(job).front();
  EXPECT_EQ(stopped.text, "xxxxx");
  EXPECT_EQ(stopped.stop_string, "x");
}

TEST_F(EngineCoreTest, ScoresAPromptAsItWasGeneratedEvenWhenItIsCached) {
  const ReplyUpdate generated = run(job_for({'A'}, 70)).front();
  TokenList prompt{'A'};
  for (const Token& token : generated.tokens) prompt.push_back(token.id);
  Job job = job_for(prompt, 0);
  job.score_prompt = true;
  job.n = 2;
  for (const ReplyUpdate& reply : run(job)) {
    EXPECT_EQ(trace({.tokens = reply.scored}), trace(generated));
    EXPECT_THAT(reply.tokens, testing::IsEmpty());
    EXPECT_EQ(reply.finish, FinishReason::Length);
  }
}

}  // namespace
}  // namespace weft
