#pragma once

#include <memory>
#include <span>

#include "engine/load_plan.h"
#include "engine/sequence.h"

namespace weft {

// A model on a back end, with its cache. It turns chunks into steps and runs them.
class Runner {
 public:
  // The checkpoint must outlive it.
  Runner(const Checkpoint& checkpoint, const Config& config, std::unique_ptr<Backend> backend);

  const LoadPlan& plan() const { return plan_; }
  const Backend& backend() const { return *backend_; }

  // Gives the chunks pages, runs them, and moves each sequence's `computed` on. Returns a token for
  // each output row, in order. They must fit plan().limits and the free pages.
  std::span<const Token> run(std::span<const Chunk> chunks);

  // Frees a sequence's pages.
  void release(Sequence& sequence) { pages_.release(sequence.pages); }
  const PagePool& pages() const { return pages_; }

  // Of the last step's output rows.
  std::vector<float> read_logits();

 private:
  Runner(const Checkpoint& checkpoint, const Config& config, std::unique_ptr<Backend>& backend,
         const WeightSources& weights);

  void add_rows(const Chunk& chunk);

  const ModelSpec& spec_;
  std::unique_ptr<Backend> backend_;
  LoadPlan plan_;
  Decoder decoder_;
  PagePool pages_;
  std::unique_ptr<Buffer> pool_;

  std::vector<TokenId> tokens_;
  std::vector<StepSequence> sequences_;
  std::vector<int> output_rows_;
  std::vector<SampleRow> samples_;
};

}  // namespace weft
