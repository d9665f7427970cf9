#pragma once

#include <memory>
#include <string>
#include <vector>

#include "engine/model_text.h"
#include "sampling/constraint.h"
#include "text/reply/reply_parser.h"

namespace weft {

// One prompt as tokens, and all that its replies must keep to.
struct Job {
  EncodedPrompt prompt;
  SamplingParams sampling;  // Its max_tokens may be 0. Its stop and ignore_eos are not read.
  ReplyRules rules;
  std::vector<TokenId> end_tokens;
  std::shared_ptr<const Constraint> constraint;  // It may be null. Each reply gets a clone.
  int min_tokens = 0;                            // Not together with a constraint.
  bool score_prompt = false;

  int n = 1;
  int priority = 0;
  std::string cache_salt;
};

}  // namespace weft
