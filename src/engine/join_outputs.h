#pragma once

#include <algorithm>
#include <iterator>

#include "weft/engine.h"

namespace weft {

// Adds what a step gave to the reply so far.
inline void append(Output& whole, Output part) {
  part.text = std::move(whole.text) + part.text;
  std::ranges::move(part.tokens, std::back_inserter(whole.tokens));
  part.tokens = std::move(whole.tokens);
  whole = std::move(part);
}

}  // namespace weft
