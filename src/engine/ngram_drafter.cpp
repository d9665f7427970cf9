#include "engine/ngram_drafter.h"

#include "sampling/draft_length.h"

namespace weft {

void NGramDrafter::propose(std::span<Sequence* const> sequences, DraftBudget budget) {
  for (Sequence* sequence : sequences) {
    NGramGuesser& guesser = guessers_.try_emplace(sequence, longest_match_).first->second;
    guesser.guess(sequence->tokens, budget.max_each);
    const int count = worthwhile_drafts(guesser.chances().first(budget.limit(*sequence)),
                                        budget.row_seconds / budget.token_seconds);
    sequence->drafts.assign(guesser.tokens().begin(), guesser.tokens().begin() + count);
    budget.rows -= count;
  }
}

}  // namespace weft
