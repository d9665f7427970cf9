#pragma once

#include <span>

#include "engine/sequence.h"

namespace weft {

// What drafts may take of a step, and what they cost in it.
struct DraftBudget {
  int max_each = 0;
  int rows = 0;
  double row_seconds = 0;    // To verify one more draft.
  double token_seconds = 0;  // For each token that the step gives without drafts.
  // A step with drafts overlaps no other, so they must speed the batch up by this share.
  double least_gain = 0;

  // The last token of all is never an input, so it is never drafted.
  int limit(const Sequence& sequence) const {
    return std::min({max_each, rows, sequence.max_length - sequence.length() - 1});
  }
};

// Guesses how sequences go on. Guesses change the speed and never the text.
class Drafter {
 public:
  Drafter() = default;
  Drafter(const Drafter&) = delete;
  virtual ~Drafter() = default;

  // Fills in `drafts`, for sequences whose last token is in the step.
  virtual void propose(std::span<Sequence* const> sequences, DraftBudget budget) = 0;
  // Whether drafts are likely to pay in the next step, for sequences whose next token is still
  // being chosen. If not, that step is planned at once, without them.
  virtual bool expects_drafts(std::span<Sequence* const> sequences, DraftBudget budget) = 0;
  // The sequence has ended or been paused.
  virtual void forget(const Sequence& sequence) = 0;
};

}  // namespace weft
