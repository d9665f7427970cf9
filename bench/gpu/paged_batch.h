#pragma once

#include <memory>
#include <vector>

#include "backend/backend.h"

namespace weft::bench {

// A step's input, with the memory that it points to.
struct OwnedStep {
  int layers = 0;
  std::vector<TokenId> tokens;
  std::vector<StepSequence> sequences;
  std::vector<int> output_rows;
  std::vector<SampleRow> samples;

  StepInput input(uint64_t graph) const {
    return {layers, tokens, sequences, output_rows, kPageTokens, graph};
  }
};

// One sequence with no pages and no outputs, for operations that need only rows.
OwnedStep bare_step(int rows);

// A pool whose every page holds random K and V, as if prompts had filled it.
class FilledPool {
 public:
  FilledPool(Backend& backend, const HeadShape& shape, size_t pages);

  static size_t pages_for(int sequences, int tokens, int layers);

  Buffer& buffer() const { return *buffer_; }

  // `rows` new tokens for each of some sequences, which can grow to `capacity` and have their pages
  // scattered over the pool. It has no outputs, and must not outlive the pool.
  OwnedStep step(int sequences, int layers, int capacity, int first_position, int rows) const;

 private:
  std::unique_ptr<Buffer> buffer_;
  std::vector<PageId> shuffled_;
};

}  // namespace weft::bench
