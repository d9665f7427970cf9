#include "engine/runner.h"

#include "base/error.h"
#include "base/log.h"
#include "base/memory.h"

namespace weft {
namespace {

WeightSources find_weights_and_let_go(const Checkpoint& checkpoint, const Config& config) {
  WeightSources weights = find_weights(checkpoint, quantize_type(config));
  checkpoint.release_pages();
  return weights;
}

}  // namespace

Runner::Runner(const Checkpoint& checkpoint, const Config& config, std::unique_ptr<Backend> backend)
    : Runner(checkpoint, config, backend, find_weights_and_let_go(checkpoint, config)) {}

Runner::Runner(const Checkpoint& checkpoint, const Config& config,
               std::unique_ptr<Backend>& backend, const WeightSources& weights)
    : spec_(checkpoint.spec()),
      backend_(std::move(backend)),
      plan_(plan_load(config, spec_, weights, *backend_, backend_->free_memory())),
      decoder_(*backend_, spec_, weights, plan_.limits, plan_.repack),
      pages_(plan_.slots, static_cast<int>(spec_.layers.size()), plan_.slot_bytes / spec_.layers.size()),
      pool_(backend_->allocate(plan_.slot_bytes * plan_.slots)) {
  if (plan_.repack) checkpoint.release_pages();
  log::info(fmt::format("{} model, {} {}, context of {}, on {}", checkpoint.family().name,
                        format_bytes(plan_.weight_bytes), plan_.repack ? "in memory" : "mapped",
                        plan_.context(), backend_->description()));
}

std::span<const Token> Runner::run(std::span<const Chunk> chunks) {
  tokens_.clear();
  sequences_.clear();
  output_rows_.clear();
  samples_.clear();
  for (const Chunk& chunk : chunks) add_rows(chunk);
  WEFT_ASSERT(std::ssize(tokens_) <= plan_.limits.max_rows);
  WEFT_ASSERT(std::ssize(samples_) <= plan_.limits.max_outputs);

  const StepInput input{static_cast<int>(spec_.layers.size()), tokens_, sequences_, output_rows_};
  const std::span<const Token> outputs = backend_->wait(decoder_.enqueue(input, samples_, *pool_));
  for (const Chunk& chunk : chunks) chunk.sequence->computed += chunk.tokens;
  return outputs;
}

void Runner::add_rows(const Chunk& chunk) {
  Sequence& sequence = *chunk.sequence;
  const int end = sequence.computed + chunk.tokens;
  pages_.grow(sequence.pages, end);
  sequences_.push_back(
      {static_cast<int>(tokens_.size()), chunk.tokens, sequence.computed, sequence.pages});
  for (int position = sequence.computed; position < end; ++position) {
    if (position >= end - chunk.outputs()) {
      output_rows_.push_back(static_cast<int>(tokens_.size()));
      samples_.push_back(sequence.sampling.row(position + 1));
      if (position + 1 < std::ssize(sequence.tokens)) {
        samples_.back().forced = sequence.tokens[position + 1];
      }
    }
    tokens_.push_back(sequence.tokens[position]);
  }
}

std::vector<float> Runner::read_logits() {
  std::vector<float> logits(samples_.size() * spec_.vocabulary);
  backend_->read(decoder_.logits(), logits);
  return logits;
}

}  // namespace weft
