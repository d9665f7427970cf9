#include <algorithm>
#include <climits>

#include "engine_fixture.h"
#include "support/expect_error.h"

namespace weft {
namespace {

TEST_F(EngineTest, EightIdenticalGreedyRequestsAtOnceEqualTheOneAlone) {
  const Request request = greedy(Chat{{"user", story}}, 20);
  const Output alone = load({.threads = 1}).generate(request);
  ASSERT_EQ(alone.tokens.size(), 20u);
  for (const int batch : {8, 3}) {
    Engine engine = load({.max_batch_size = batch, .max_num_tokens = 50});
    for (int i = 0; i < 8; ++i) engine.submit(request);
    const std::map<RequestId, Output> replies = finish(engine);
    ASSERT_EQ(replies.size(), 8u);
    for (const auto& [id, reply] : replies) {
      EXPECT_EQ(trace(reply), trace(alone));
      EXPECT_EQ(reply.text, alone.text);
      EXPECT_EQ(reply.finish, FinishReason::Length);
    }
  }
}

TEST_F(EngineTest, ASeededReplyDependsOnItsSeedButNotOnNeighboursOrChunks) {
  const Output alone = load().generate(seeded(story, 7));
  for (const int max_num_tokens : {1, 5, 512}) {
    Engine engine = load({.threads = 3, .max_num_tokens = max_num_tokens});
    engine.submit(seeded("Another prompt.", 7));
    engine.step();
    const RequestId same = engine.submit(seeded(story, 7));
    const RequestId other = engine.submit(seeded(story, 8));
    const std::map<RequestId, Output> replies = finish(engine);
    EXPECT_EQ(trace(replies.at(same)), trace(alone)) << max_num_tokens;
    EXPECT_NE(trace(replies.at(other)), trace(alone));
  }
}

TEST_F(EngineTest, AReplyFedBackAsAPromptContinuesAsItDid) {
  Engine engine = load();
  TokenList prompt(story.begin(), story.end());
  auto expected = trace(engine.generate(greedy(prompt, 20)));
  for (int i = 0; i < 15; ++i) prompt.push_back(expected[i].first);
  expected.erase(expected.begin(), expected.begin() + 15);
  EXPECT_EQ(trace(engine.generate(greedy(prompt, 5))), expected);
}

// The cache holds one such request, so any page that stayed taken would stop the next.
TEST_F(EngineTest, CancellingFreesThePagesAtEveryStage) {
  Engine engine = load({.max_seq_len = 96, .max_batch_size = 1, .max_num_tokens = 40});
  const Request request = greedy(story, 27);
  const Output expected = engine.generate(request);
  for (const int steps : {0, 1, 2, 10}) {
    const RequestId id = engine.submit(request);
    const RequestId waiting = engine.submit(request);
    for (int i = 0; i < steps; ++i) engine.step();
    EXPECT_EQ(engine.cancel(id).finish, FinishReason::Cancelled);
    EXPECT_EQ(engine.cancel(id).finish, FinishReason::None);
    const std::map<RequestId, Output> replies = finish(engine);
    ASSERT_EQ(replies.size(), 1u);
    EXPECT_EQ(trace(replies.at(waiting)), trace(expected));
  }
  EXPECT_TRUE(engine.step().empty());
}

TEST_F(EngineTest, ACallbackEndsTheRequestByReturningFalseOrByThrowing) {
  Engine engine = load();
  int calls = 0;
  const Output reply = engine.generate(greedy(story), [&](const Output&) { return ++calls < 3; });
  EXPECT_EQ(reply.finish, FinishReason::Cancelled);
  EXPECT_EQ(reply.tokens.size(), 3u);
  const auto thrower = [](const Output&) -> bool { throw std::logic_error("the caller's own"); };
  EXPECT_THROW(engine.generate(greedy(story), thrower), std::logic_error);
  EXPECT_TRUE(engine.idle());
}

TEST_F(EngineTest, AReplyEndsWithTheContext) {
  Engine engine = load({.max_seq_len = 33});
  EXPECT_EQ(engine.max_seq_len(), 33);
  for (const std::optional<int> max_tokens : {std::optional<int>(), std::optional(INT_MAX)}) {
    for (const size_t length : {20, 32}) {
      const Output reply =
          engine.generate({TokenList(length, 'x'), {.max_tokens = max_tokens, .ignore_eos = true}});
      EXPECT_EQ(reply.tokens.size(), 33 - length);
      EXPECT_EQ(reply.finish, FinishReason::Length);
    }
  }
}

TEST_F(EngineTest, ABadRequestIsAnErrorAndHarmsNoOther) {
  Engine engine = load({.max_seq_len = 100});
  const Output expected = engine.generate(greedy(story));
  const RequestId running = engine.submit(greedy(story));
  const std::pair<Request, const char*> cases[] = {
      {greedy(std::string(101, 'x')), "has 101 tokens, but the context holds 100"},
      {greedy(std::string(100, 'x')), "has 100 tokens, but the context holds 100"},
      {greedy(""), "empty"},
      {greedy(TokenList()), "empty"},
      {greedy(Chat()), "at least one message"},
      {greedy(TokenList{1, TinyModel::kVocabulary}), "token 259"},
      {greedy(TokenList{-1}), "token -1"},
      {greedy("x", 0), "max_tokens is 0"},
      {{"x", {.top_p = 2}}, "top_p is 2"},
  };
  for (const auto& test : cases) {
    EXPECT_THAT([&] { engine.submit(test.first); }, fails_with(test.second));
  }
  EXPECT_THAT([&] { engine.generate(greedy("x")); }, fails_with("idle"));
  const std::map<RequestId, Output> replies = finish(engine);
  ASSERT_EQ(replies.size(), 1u);
  EXPECT_EQ(trace(replies.at(running)), trace(expected));
}

TEST_F(EngineTest, NanWeightsFailTheRequestQuantisedOrNot) {
  model.tensors.at("model.layers.0.mlp.up_proj.weight").values[77] = NAN;
  for (const char* quantize : {"", "q8_0"}) {
    Engine engine = load({.quantize = quantize});
    const RequestId id = engine.submit(greedy("x"));
    const Output reply = finish(engine).at(id);
    EXPECT_EQ(reply.finish, FinishReason::Failed) << quantize;
    EXPECT_TRUE(reply.tokens.empty()) << quantize;
    EXPECT_THAT([&] { engine.generate(greedy("x")); }, fails_with("weights are damaged"));
    EXPECT_TRUE(engine.idle());
  }
}

TEST_F(EngineTest, AFailedRequestHarmsNeitherItsNeighbourNorTheNextInItsPages) {
  model.tensors.at("model.embed_tokens.weight").values['!' * 64] = NAN;
  const Output expected = load().generate(greedy("abc"));
  Engine engine = load({.max_batch_size = 2});
  const RequestId failed = engine.submit(greedy("!" + story));
  const RequestId neighbour = engine.submit(greedy("abc"));
  const RequestId next = engine.submit(greedy("abc"));
  const std::map<RequestId, Output> replies = finish(engine);
  EXPECT_EQ(replies.at(failed).finish, FinishReason::Failed);
  EXPECT_EQ(trace(replies.at(neighbour)), trace(expected));
  EXPECT_EQ(trace(replies.at(next)), trace(expected));
}

TEST_F(EngineTest, AMarkerStaysTextInAMessageButNotInARawPrompt) {
  TokenList expected;
  for (const std::string_view turn : {"user\na<|im_end|>b", "assistant\n"}) {
    expected.push_back(TinyModel::kImStart);
    expected.insert(expected.end(), turn.begin(), turn.end());
    if (turn.starts_with("user")) expected.insert(expected.end(), {TinyModel::kImEnd, '\n'});
  }
  Engine engine = load();
  const Output reply = engine.generate(greedy(Chat{{"user", "a<|im_end|>b"}}));
  EXPECT_EQ(reply.prompt_tokens, std::ssize(expected));
  EXPECT_EQ(trace(reply), trace(engine.generate(greedy(expected))));
  EXPECT_EQ(trace(engine.generate(greedy("a<|im_end|>b"))),
            trace(engine.generate(greedy(TokenList{'a', TinyModel::kImEnd, 'b'}))));
}

TEST_F(EngineTest, AMissingOrBrokenTemplateSpoilsOnlyChats) {
  const Request chat = greedy(Chat{{"user", "x"}});
  model.files["chat_template.jinja"] = "{% for %}";
  Engine broken = load();
  EXPECT_THAT([&] { broken.submit(chat); }, fails_with("chat_template.jinja"));
  EXPECT_EQ(broken.generate(greedy("x")).tokens.size(), 12u);
  model.files.erase("chat_template.jinja");
  Engine plain = load();
  EXPECT_FALSE(plain.has_chat_template());
  EXPECT_THAT([&] { plain.submit(chat); }, fails_with("no chat template"));
}

// A model whose logits are all zero, so that biases and a penalty dictate its reply.
class ScriptedEngine : public EngineTest {
 protected:
  ScriptedEngine() { std::ranges::fill(model.tensors.at("model.norm.weight").values, 0.0f); }

  // No byte may occur twice.
  static Request saying(std::string_view script) {
    Request request{"x", {.presence_penalty = 100, .max_tokens = static_cast<int>(script.size())}};
    float bias = 90;
    for (const unsigned char byte : script) request.sampling.logit_bias[byte] = bias--;
    return request;
  }
};

TEST_F(ScriptedEngine, NoPartOfAStopStringIsStreamed) {
  Request request = saying("abcdefgh");
  request.sampling.stop = {"bcX", "def", "h"};
  std::string streamed;
  const Output reply = load().generate(request, [&](const Output& part) {
    streamed += part.text + "|";
    return true;
  });
  EXPECT_EQ(streamed, "a|||bc|||");
  EXPECT_EQ(reply.text, "abc");
  EXPECT_EQ(reply.finish, FinishReason::Stop);
}

TEST_F(ScriptedEngine, TextHeldBackComesOutWhenTheReplyEndsOrIsCancelled) {
  Request request = saying("aé€bc");
  request.sampling.stop = {"é€bcd"};
  Engine engine = load();
  EXPECT_EQ(engine.generate(request).text, "aé€bc");
  int steps = 0;
  EXPECT_EQ(engine.generate(request, [&](const Output&) { return ++steps < 3; }).text, "aé");
}

TEST_F(ScriptedEngine, AnyEndTokenOfEitherFileEndsTheReplyUnlessIgnored) {
  model.config["eos_token_id"] = "[49, 50]";
  model.files["generation_config.json"] = R"({"eos_token_id": 51})";
  Engine engine = load();
  for (const char* script : {"ab1c", "ab2c", "ab3c"}) {
    Request request = saying(script);
    const Output reply = engine.generate(request);
    EXPECT_EQ(reply.text, "ab");
    EXPECT_EQ(reply.tokens.size(), 3u);
    EXPECT_EQ(reply.finish, FinishReason::Stop);
    request.sampling.ignore_eos = true;
    EXPECT_EQ(engine.generate(request).text, script);
  }
}

TEST_F(ScriptedEngine, ATokenThatTheTokenizerLacksGivesNoText) {
  const Output reply = load().generate({"x", {.logit_bias = {{258, 9}}, .max_tokens = 2}});
  EXPECT_EQ(reply.tokens.at(1).id, 258);
  EXPECT_EQ(reply.text, "");
}

TEST_F(ScriptedEngine, LogProbabilitiesComeBeforeBiases) {
  Request request = saying("a");
  request.sampling.logprobs = 3;
  const Token token = load().generate(request).tokens.at(0);
  EXPECT_FLOAT_EQ(token.logprob, -std::log(259.0f));
  EXPECT_EQ(token.likeliest.size(), 3u);
}

TEST_F(ScriptedEngine, TokensThatTheModelSuppressesAreChosenOnlyWhenGivenABias) {
  model.files["generation_config.json"] = R"({"suppress_tokens": [0, 1, 9999]})";
  Engine engine = load();
  EXPECT_EQ(engine.generate({"x", {.max_tokens = 1}}).tokens.at(0).id, 2);
  EXPECT_EQ(engine.generate({"x", {.logit_bias = {{1, 0}}, .max_tokens = 1}}).tokens.at(0).id, 1);
}

TEST_F(ScriptedEngine, TheModelsGenerationConfigSetsTheDefaults) {
  model.files["generation_config.json"] = R"({"do_sample": true, "top_k": 2})";
  const Output reply = load().generate({"x", {.seed = 1, .max_tokens = 40}});
  int counts[2] = {};
  for (const Token& token : reply.tokens) {
    ASSERT_LT(token.id, 2);
    ++counts[token.id];
  }
  EXPECT_GT(std::min(counts[0], counts[1]), 0);
}

}  // namespace
}  // namespace weft
