#pragma once

#include <array>
#include <span>
#include <vector>

#include "weft/types.h"

namespace weft {

// Guesses that one growing text repeats itself, and learns how often that is right for each length
// of match. It learns from all its guesses, so those that are not worth verifying cost nothing.
class NGramGuesser {
 public:
  explicit NGramGuesser(int longest_match);

  // `text` extends that of the last call.
  void guess(std::span<const TokenId> text, int count);

  // Both have `count` entries. A chance assumes that the guesses before it were right.
  std::span<const TokenId> tokens() const { return tokens_; }
  std::span<const double> chances() const { return chances_; }

 private:
  static constexpr int kBands = 7;

  void learn(std::span<const TokenId> added);

  int longest_match_;
  std::array<double, kBands> hit_rates_;  // By the length of the match.
  size_t seen_ = 0;
  int match_ = 0;  // Behind the first guess.
  std::vector<TokenId> tokens_;
  std::vector<double> chances_;
};

}  // namespace weft
