#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

namespace weft {

using TokenId = int32_t;

struct Candidate {
  TokenId id = 0;
  float logprob = 0;
};

// A chosen token. Log probabilities are filled in on request. They are the model's own, before
// penalties, biases and temperature.
struct Token {
  TokenId id = 0;
  float logprob = 0;
  std::vector<Candidate> likeliest;  // Best first.
};

// One turn of a chat. Its text is never read as control tokens.
struct Message {
  std::string role;  // "system", "user" or "assistant"
  std::string content;
};

// Called as a download advances, with bytes done and bytes in all.
using ProgressCallback = std::function<void(std::string_view file, uint64_t done, uint64_t total)>;

}  // namespace weft
