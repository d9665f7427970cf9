#pragma once

#include <span>
#include <string>

#include "server/api/api.h"
#include "server/api/json_writer.h"

// What the writers of several API shapes write alike.
namespace weft {

inline constexpr std::string_view kKeepAliveComment = ": keep-alive\n\n";

// The prefix and 24 random letters and digits.
std::string random_id(std::string_view prefix);

// JSON has no infinity, so OpenAI writes -9999 for a token that is out of the question.
float finite_logprob(float logprob);

// Adds an item for each token to an open list, as chats and Responses show log probabilities.
void write_token_logprobs(JsonWriter& json, const Tokenizer& tokenizer,
                          std::span<const Token> tokens);

// What one reply has used so far.
struct ReplyUsage {
  void add(const ReplyUpdate& update) {
    cached = update.cached_tokens;
    generated += std::ssize(update.tokens);
    reasoning = update.reasoning_tokens;
  }

  int64_t prompt = 0;
  int64_t cached = 0;  // Of the prompt.
  int64_t generated = 0;
  int64_t reasoning = 0;  // Of the generated ones.
};

}  // namespace weft
