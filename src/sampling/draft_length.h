#pragma once

#include <span>

namespace weft {

// The number of drafts that gives the most tokens for the time. `chances[i]` is the chance that
// draft i stands if those before it do, and `price` is the time that a draft adds, as a share of
// what a token takes without drafts. Under load the price nears 1, and drafting stops.
inline int worthwhile_drafts(std::span<const double> chances, double price) {
  int best = 0;
  double best_rate = 1;
  double all_stand = 1;
  double tokens = 1;
  for (int count = 1; count <= std::ssize(chances); ++count) {
    all_stand *= chances[count - 1];
    tokens += all_stand;
    const double rate = tokens / (1 + price * count);
    if (rate <= best_rate) continue;
    best = count;
    best_rate = rate;
  }
  return best;
}

}  // namespace weft
