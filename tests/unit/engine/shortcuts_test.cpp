#include "engine_fixture.h"
#include "support/expect_error.h"

namespace weft {
namespace {

// Drawn from so few tokens that it repeats itself.
Request repetitive(int max_tokens) {
  Request request = greedy("ab ab ab ab ab ab ab ab ab ab ab ab ab ab ab ab", max_tokens);
  request.sampling.logit_bias = {{'a', 30}, {'b', 30}};
  return request;
}

TEST_F(EngineTest, EachOfNRepliesEqualsALoneRequestWithItsSeedAndSharesThePrompt) {
  Engine alone = load();
  for (const bool reuse : {true, false}) {
    Engine engine = load({.kv_cache = {.enable_block_reuse = reuse}});
    Request request = seeded(story, 7);
    request.n = 3;
    const RequestId id = engine.submit(request);
    const std::vector<Output> replies = finish_all(engine).at(id);
    ASSERT_EQ(replies.size(), 3u);
    for (int i = 0; i < 3; ++i) {
      EXPECT_EQ(trace(replies[i]), trace(alone.generate(seeded(story, 7 + i))));
      EXPECT_EQ(replies[i].cached_tokens, i == 0 ? 0 : std::ssize(story) - 1);
    }
  }
}

TEST_F(EngineTest, MoreRepliesThanSeatsAllEndAndCancellingEndsThemAll) {
  Engine engine = load({.max_batch_size = 2, .max_num_tokens = 16});
  Request request = seeded(story, 1);
  request.n = 5;
  for (const int steps : {0, 1, 6, 40}) {
    request.cache_salt = std::to_string(steps);
    const RequestId id = engine.submit(request);
    for (int i = 0; i < steps; ++i) engine.step();
    EXPECT_EQ(engine.cancel(id).finish, FinishReason::Cancelled);
    EXPECT_TRUE(engine.idle());
  }
  const RequestId id = engine.submit(request);
  const auto replies = finish_all(engine);
  ASSERT_EQ(replies.at(id).size(), 5u);
  for (const Output& reply : replies.at(id)) EXPECT_EQ(reply.tokens.size(), 30u);
  EXPECT_THAT([&] { engine.generate(request); }, fails_with("n is 5", "submit"));
  request.n = 0;
  EXPECT_THAT([&] { engine.submit(request); }, fails_with("n is 0"));
}

TEST_F(EngineTest, ARepeatedPromptIsReusedOnlyUnderTheSameSalt) {
  Engine engine = load();
  Request request = greedy(story);
  const Output first = engine.generate(request);
  const Output second = engine.generate(request);
  EXPECT_EQ(first.cached_tokens, 0);
  EXPECT_EQ(second.cached_tokens, std::ssize(story) - 1);
  EXPECT_EQ(trace(second), trace(first));
  request.cache_salt = "someone else";
  EXPECT_EQ(engine.generate(request).cached_tokens, 0);
}

TEST_F(EngineTest, ASystemMessageThatTheTemplatePutsInTheUsersTurnIsStillKept) {
  model.files["chat_template.jinja"] =
      "{% set system = messages[0].content | trim %}{% for m in messages[1:] %}<|im_start|>"
      "{% if loop.first %}{{ system }} {% endif %}{{ m.content }}<|im_end|>{% endfor %}";
  Engine engine = load({.kv_cache = {.max_attention_window = {20}}});
  const std::string system = story + story + story;
  engine.generate(greedy(Chat{{"system", " " + system + "\n"}, {"user", "1" + story + story}}));
  const Output reply = engine.generate(greedy(Chat{{"system", system}, {"user", "2"}}));
  EXPECT_GE(reply.cached_tokens, std::ssize(system));
}

TEST_F(EngineTest, APromptThatTheCacheCanNeverHoldIsRefusedAtOnce) {
  Engine engine = load({.kv_cache = {.max_tokens = 64}});
  EXPECT_THAT([&] { engine.submit(greedy(story)); }, fails_with("69 tokens", "holds 64"));
}

TEST_F(EngineTest, DraftsNeverRunPastMaxTokensAStopStringOrTheContext) {
  Engine plain = load({.max_seq_len = 120});
  Engine drafting = load_as_set({.max_seq_len = 120});
  const std::string text = plain.generate(repetitive(200)).text;
  int accepted = 0;
  for (int length = 40; length <= 80; ++length) {
    Request stopped = repetitive(200);
    stopped.sampling.stop = {text.substr(0, length)};
    for (const Request& request : {repetitive(length), stopped}) {
      const Output expected = plain.generate(request);
      const Output reply = drafting.generate(request);
      EXPECT_EQ(trace(reply), trace(expected));
      EXPECT_EQ(reply.text, expected.text);
      EXPECT_EQ(reply.finish, expected.finish);
      accepted += reply.accepted_tokens;
    }
  }
  EXPECT_GT(accepted, 0);
}

TEST_F(EngineTest, ADraftModelMayHaveFewerTokensOrAShorterContextButNoOtherVocabulary) {
  TinyModel draft(32);
  draft.config["vocab_size"] = "258";
  draft.config["max_position_embeddings"] = "80";
  draft.add_matrix("model.embed_tokens.weight", 258, 32);
  draft.add_matrix("lm_head.weight", 258, 32);
  const auto drafting = [&] {
    return load_as_set({.speculative = {Speculation::DraftModel, draft.write()}});
  };
  Engine engine = drafting();
  Request biased = greedy("x");
  biased.sampling.logit_bias = {{258, 1}};
  for (const Request& request : {greedy(story, 40), greedy(TokenList{1, 258, 2}), biased}) {
    EXPECT_EQ(trace(engine.generate(request)), trace(load().generate(request)));
  }

  std::string& tokenizer = draft.files["tokenizer.json"];
  tokenizer.replace(tokenizer.find("u0041"), 5, "u0042");
  tokenizer.replace(tokenizer.rfind("u0042"), 5, "u0041");
  EXPECT_THAT(drafting, fails_with("another vocabulary", "token 65"));
}

}  // namespace
}  // namespace weft
