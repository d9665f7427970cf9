#pragma once

#include <memory>
#include <string>
#include <variant>
#include <vector>

#include "base/json.h"
#include "grammar/reply_shape.h"
#include "text/conversation.h"
#include "weft/sampling_params.h"

namespace weft {

inline constexpr int kMostReplies = 128;  // To one request.

// The one request that every API's shape becomes.
struct Inference {
  struct Text {
    std::string text;  // It may spell control tokens.
    bool add_special_tokens = true;
  };
  using Prompt = std::variant<Conversation, Text, std::vector<TokenId>>;

  std::string model;            // As the client named it. It may be empty.
  std::vector<Prompt> prompts;  // At least one.
  int n = 1;                    // Replies to each. Reply i to prompt p has the index p * n + i.
  bool stream = false;

  SamplingParams sampling;  // max_tokens may be 0.
  int min_tokens = 0;
  std::vector<TokenId> stop_tokens;
  bool score_prompt = false;  // It needs sampling.logprobs.
  bool show_control_tokens = false;
  ReplyShape shape;

  int priority = 0;  // Higher ones go first.
  std::string cache_salt;
};

}  // namespace weft
