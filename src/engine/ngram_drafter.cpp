#include "engine/ngram_drafter.h"

#include "sampling/draft_length.h"

namespace weft {
namespace {

// The share by which drafts with these chances speed a sequence up.
double expected_gain(std::span<const double> chances, double price) {
  double all_stand = 1;
  double tokens = 1;
  for (const double chance : chances) tokens += all_stand *= chance;
  return tokens / (1 + price * static_cast<double>(chances.size())) - 1;
}

std::span<const double> worthwhile(std::span<const double> chances, double price) {
  return chances.first(worthwhile_drafts(chances, price));
}

}  // namespace

const NGramGuesser& NGramDrafter::guess(const Sequence& sequence, int count) {
  NGramGuesser& guesser = guessers_.try_emplace(&sequence, longest_match_).first->second;
  guesser.guess(sequence.tokens, count);
  return guesser;
}

void NGramDrafter::propose(std::span<Sequence* const> sequences, DraftBudget budget) {
  const double price = budget.row_seconds / budget.token_seconds;
  double gain = 0;
  for (Sequence* sequence : sequences) {
    const NGramGuesser& guesser = guess(*sequence, budget.max_each);
    const auto chances = worthwhile(guesser.chances().first(budget.limit(*sequence)), price);
    const int count = static_cast<int>(chances.size());
    sequence->drafts.assign(guesser.tokens().begin(), guesser.tokens().begin() + count);
    budget.rows -= count;
    gain += expected_gain(chances, price);
  }
  if (gain >= budget.least_gain * static_cast<double>(sequences.size())) return;
  for (Sequence* sequence : sequences) sequence->drafts.clear();
}

// The first guess is at the token that is being chosen. The others are drafts if it is right.
bool NGramDrafter::expects_drafts(std::span<Sequence* const> sequences, DraftBudget budget) {
  const double price = budget.row_seconds / budget.token_seconds;
  double gain = 0;
  for (const Sequence* sequence : sequences) {
    const std::span<const double> chances = guess(*sequence, 1 + budget.max_each).chances();
    const auto drafts = worthwhile(chances.subspan(1, budget.limit(*sequence)), price);
    gain += chances[0] * expected_gain(drafts, price);
  }
  return gain >= budget.least_gain * static_cast<double>(sequences.size());
}

}  // namespace weft
