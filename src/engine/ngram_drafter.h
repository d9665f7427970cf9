#pragma once

#include <unordered_map>

#include "engine/drafter.h"
#include "sampling/ngram_guesser.h"

namespace weft {

// Drafts what followed the last time that a sequence's latest tokens came up in it.
class NGramDrafter final : public Drafter {
 public:
  explicit NGramDrafter(int longest_match) : longest_match_(longest_match) {}

  void propose(std::span<Sequence* const> sequences, DraftBudget budget) override;
  bool expects_drafts(std::span<Sequence* const> sequences, DraftBudget budget) override;
  void forget(const Sequence& sequence) override { guessers_.erase(&sequence); }

 private:
  const NGramGuesser& guess(const Sequence& sequence, int count);

  int longest_match_;
  std::unordered_map<const Sequence*, NGramGuesser> guessers_;
};

}  // namespace weft
