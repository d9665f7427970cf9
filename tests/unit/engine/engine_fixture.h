#pragma once

#include <gtest/gtest.h>

#include "engine/join_outputs.h"
#include "support/tiny_model.h"
#include "weft/engine.h"

namespace weft {

using Chat = std::vector<Message>;
using TokenList = std::vector<TokenId>;

// Ids with their log probabilities, so that equal replies mean equal arithmetic.
inline std::vector<std::pair<TokenId, float>> trace(const Output& output) {
  std::vector<std::pair<TokenId, float>> result;
  result.reserve(output.tokens.size());
  for (const Token& token : output.tokens) result.emplace_back(token.id, token.logprob);
  return result;
}

inline Request greedy(const decltype(Request::prompt)& prompt, int max_tokens = 12) {
  return {prompt, {.max_tokens = max_tokens, .ignore_eos = true, .logprobs = 0}};
}

inline Request seeded(const std::string& prompt, uint64_t seed) {
  Request request = greedy(prompt, 30);
  request.sampling.temperature = 1.5f;
  request.sampling.top_p = 0.95f;
  request.sampling.repetition_penalty = 1.3f;
  request.sampling.frequency_penalty = 0.5f;
  request.sampling.seed = seed;
  return request;
}

// Steps until idle, and joins the outputs of each request's replies.
inline std::map<RequestId, std::vector<Output>> finish_all(Engine& engine) {
  std::map<RequestId, std::vector<Output>> replies;
  for (int steps = 0; !engine.idle() && steps < 10'000; ++steps) {
    for (const Output& part : engine.step()) {
      std::vector<Output>& all = replies[part.id];
      if (std::ssize(all) <= part.index) all.resize(part.index + 1);
      Output& whole = all[part.index];
      EXPECT_EQ(whole.finish, FinishReason::None) << "an output after the last";
      append(whole, part);
    }
  }
  EXPECT_TRUE(engine.idle());
  return replies;
}

inline std::map<RequestId, Output> finish(Engine& engine) {
  std::map<RequestId, Output> replies;
  for (const auto& [id, all] : finish_all(engine)) replies[id] = all.at(0);
  return replies;
}

class EngineTest : public testing::Test {
 protected:
  // Without drafts, so that each step gives one token.
  Engine load(Config config = {}) {
    config.speculative.kind = Speculation::Off;
    return load_as_set(config);
  }

  Engine load_as_set(Config config) {
    config.model = model.write();
    config.backend = "cpu";
    if (config.threads == 0) config.threads = 2;
    return Engine(config);
  }

  TinyModel model;
  const std::string story = "A prompt that is long enough to fill more than one page of the cache.";
};

}  // namespace weft
