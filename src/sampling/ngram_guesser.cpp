#include "sampling/ngram_guesser.h"

#include <algorithm>

namespace weft {
namespace {

// The shortest match of each band, and a first idea of how often a guess after it is right. It is
// low for short matches, which in prose are mostly chance: a text that does repeat soon shows it.
constexpr std::array kBandStarts = {1, 2, 3, 4, 6, 10, 16};
constexpr std::array kFirstHitRates = {0.05, 0.1, 0.2, 0.4, 0.65, 0.85, 0.93};
constexpr double kLearningRate = 0.06;

size_t band_of(int match) {
  return std::ranges::upper_bound(kBandStarts, match) - kBandStarts.begin() - 1;
}

// How many tokens before `end` equal those at the end of the text.
int match_length(std::span<const TokenId> text, size_t end, int limit) {
  const auto before = text.rend() - static_cast<ptrdiff_t>(end);
  const auto last = before + std::min<ptrdiff_t>(end, limit);
  return static_cast<int>(std::mismatch(before, last, text.rbegin()).first - before);
}

}  // namespace

NGramGuesser::NGramGuesser(int longest_match)
    : longest_match_(longest_match), hit_rates_(kFirstHitRates) {}

void NGramGuesser::learn(std::span<const TokenId> added) {
  for (size_t i = 0; match_ > 0 && i < std::min(added.size(), tokens_.size()); ++i) {
    const bool right = added[i] == tokens_[i];
    double& rate = hit_rates_[band_of(match_ + static_cast<int>(i))];
    rate += kLearningRate * ((right ? 1 : 0) - rate);
    if (!right) return;
  }
}

// A scan needs no index, and is nothing beside attention over the same tokens.
void NGramGuesser::guess(std::span<const TokenId> text, int count) {
  learn(text.subspan(seen_));
  seen_ = text.size();

  size_t source = 0;
  int longest = 0;
  for (size_t end = text.size() - 1; end > 0 && longest < longest_match_; --end) {
    if (text[end - 1] != text.back()) continue;
    const int length = match_length(text, end, longest_match_);
    if (length <= longest) continue;
    longest = length;
    source = end;
  }
  match_ = match_length(text, source, kBandStarts.back());

  tokens_.assign(count, 0);
  chances_.assign(count, 0);
  for (int i = 0; match_ > 0 && i < count; ++i) {
    // A match that reaches the end of the text goes on as a loop.
    tokens_[i] = text[source + i % (text.size() - source)];
    chances_[i] = hit_rates_[band_of(match_ + i)];
  }
}

}  // namespace weft
