#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include "cache/cached_sequence.h"
#include "sampling/constraint.h"
#include "sampling/sampling_state.h"

namespace weft {

// One reply, as tokens. It stays in one place while it is scheduled.
struct Sequence {
  std::vector<TokenId> tokens;  // The prompt, and the reply so far.
  // The next token that needs logits. One that is already in `tokens` is scored, not chosen.
  int next_output = 0;
  int max_length = 0;
  SamplingState sampling;
  // Null, or at the end of `tokens`. Whoever owns it moves it past each token that is chosen.
  Constraint* constraint = nullptr;

  int priority = 0;
  std::string salt;
  std::vector<ForkPoint> forks;
  // Other replies to the same prompt. They wait, and then start from this one's pages.
  std::vector<Sequence*> followers;
  Sequence* leader = nullptr;

  uint64_t arrival = 0;
  CachedSequence cache;
  std::vector<TokenId> drafts;  // Guesses at what follows `tokens`, for this step.
  int fillers = 0;              // The last of `drafts`, which only give the step a recorded shape.

  std::optional<int> cached_tokens;  // When it first started.
  int drafted_tokens = 0;
  int accepted_tokens = 0;

  int length() const { return static_cast<int>(tokens.size()); }
  // The last token of all is never an input.
  int pending() const {
    return next_output >= max_length ? 0 : std::min(length(), max_length - 1) - cache.history();
  }

  // In the step that is being planned or run. The outputs are the last rows.
  int rows() const { return cache.capacity() - cache.first_new(); }
  int outputs() const { return std::clamp(cache.capacity() + 1 - next_output, 0, rows()); }
  int real_drafts() const { return static_cast<int>(drafts.size()) - fillers; }
  // One token and perhaps drafts, all with outputs.
  bool is_decode_step() const { return rows() <= 1 + std::ssize(drafts) && outputs() == rows(); }
};

}  // namespace weft
