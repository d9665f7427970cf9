#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "weft/types.h"

namespace weft {

// What is left unset comes from the model's generation config.
struct SamplingParams {
  std::optional<float> temperature;  // 0 is greedy.
  std::optional<int> top_k;          // 0 keeps all.
  std::optional<float> top_p;
  std::optional<float> min_p;
  std::optional<float> repetition_penalty;  // On tokens of the prompt and the reply.
  float presence_penalty = 0;               // These two, on tokens of the reply.
  float frequency_penalty = 0;
  std::map<TokenId, float> logit_bias;  // Minus infinity bans a token.
  std::optional<uint64_t> seed;         // Random if unset.

  std::optional<int> max_tokens;  // If unset, until the context is full.
  std::vector<std::string> stop;  // The reply ends before the first of these.
  bool ignore_eos = false;

  // Report each token's log probability, and this many of the likeliest with it.
  std::optional<int> logprobs;
};

}  // namespace weft
