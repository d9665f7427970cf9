#pragma once

#include <algorithm>
#include <vector>

#include "cache/page_pool.h"
#include "sampling/sampling_state.h"
#include "weft/engine.h"

namespace weft {

// One request, as tokens.
struct Sequence {
  RequestId id{};
  std::vector<TokenId> tokens;  // The prompt, and the reply so far.
  // Each token from this index on is an output. Those already in `tokens` are scored, not chosen.
  int first_output = 0;
  int max_length = 0;
  SamplingState sampling;

  int computed = 0;  // Tokens whose K and V are in the cache.
  BlockTable pages;

  // The last token of all is never an input.
  int pending() const { return std::min<int>(tokens.size(), max_length - 1) - computed; }
};

// The tokens of one sequence that a step computes, from `computed` on.
struct Chunk {
  Sequence* sequence;
  int tokens;

  // How many of its rows need logits. They are its last.
  int outputs() const {
    return std::clamp(sequence->computed + tokens + 1 - sequence->first_output, 0, tokens);
  }
};

}  // namespace weft
