#include "engine/runner.h"

#include "base/arithmetic.h"
#include "base/error.h"
#include "base/log.h"
#include "base/memory.h"
#include "base/stopwatch.h"

namespace weft {

Runner::Runner(Backend& backend, const ModelFiles& files, ModelPlan plan, TierSet tiers)
    : backend_(backend),
      plan_(std::move(plan)),
      decoder_(backend, plan_.spec, files.weights, plan_.limits, plan_.repack),
      pool_(backend.allocate(plan_.cache_bytes)),
      cache_(plan_.layout, plan_.cache_bytes, *this, std::move(tiers)),
      edits_(plan_.limits.max_outputs),
      masks_(plan_.limits.max_outputs) {
  // At most one for each row, and steps hold views of them.
  saves_.reserve(plan_.limits.max_rows);
  // Now, so that a full cache cannot leave padding without its pages.
  if (!plan_.padded_sizes.empty()) {
    dummy_.tokens = {0};
    dummy_.next_output = 2;
    WEFT_ASSERT(cache_.open(dummy_.cache, {}, 1) && cache_.grow(dummy_.cache, 1));
  }
  if (plan_.repack) files.checkpoint.release_pages();
  log::info(fmt::format("{} model, {} {}, on {}", files.checkpoint.family().name,
                        format_bytes(plan_.weight_bytes), plan_.repack ? "in memory" : "mapped",
                        backend.description()));
}

std::span<const Token> Runner::run(Batch batch) {
  tokens_.clear();
  sequences_.clear();
  saves_.clear();
  output_rows_.clear();
  samples_.clear();
  for (Sequence* sequence : batch) add_rows(*sequence);
  pad(batch);

  const StepInput input{.layers = plan_.layout.layers(),
                        .tokens = tokens_,
                        .sequences = sequences_,
                        .output_rows = output_rows_,
                        .block_tokens = plan_.layout.block_tokens()};
  const Stopwatch stopwatch;
  const std::span<const Token> outputs = backend_.wait(decoder_.enqueue(input, samples_, *pool_));
  device_seconds_ = stopwatch.seconds();
  return outputs;
}

void Runner::add_rows(Sequence& sequence) {
  WEFT_ASSERT(rows() + sequence.rows() <= plan_.limits.max_rows);
  const int first = sequence.cache.first_new();
  const PageTables& tables = cache_.tables(sequence.cache);
  const size_t layers = plan_.layout.layers();
  const auto state = [&](size_t i) { return std::span(tables.states).subspan(i * layers, layers); };
  const size_t first_save = saves_.size();
  for (size_t i = 1; i < tables.state_positions.size(); ++i) {
    saves_.push_back({tables.state_positions[i] - first, state(i)});
  }
  sequences_.push_back(
      {.first_row = rows(),
       .rows = sequence.rows(),
       .first_position = first,
       .pages = tables.blocks,
       .state = first > 0 && !tables.states.empty() ? state(0) : std::span<const PageId>(),
       .saves = std::span(saves_).subspan(first_save)});

  for (int position = first; position < sequence.cache.capacity(); ++position) {
    if (position + 1 >= sequence.next_output) add_output(sequence, position + 1);
    const int draft = position - sequence.length();
    tokens_.push_back(draft < 0 ? sequence.tokens[position] : sequence.drafts[draft]);
  }
  if (sequence.constraint && sequence.cache.capacity() >= sequence.length()) add_masks(sequence);
}

// The last outputs choose the next token, and the token after each draft. Each gets the mask that
// it would have had without drafts.
void Runner::add_masks(const Sequence& sequence) {
  Constraint& constraint = *sequence.constraint;
  const int drafts = static_cast<int>(sequence.drafts.size());
  int assumed = 0;
  for (size_t row = samples_.size() - 1 - drafts;; ++row, ++assumed) {
    masks_[row].resize(ceil_div(plan_.spec.vocabulary, 32));
    if (constraint.fill(masks_[row])) samples_[row].allowed = masks_[row];
    if (assumed == drafts || !constraint.accept(sequence.drafts[assumed])) break;
  }
  if (assumed > 0) constraint.rewind(assumed);
}

// Has the next row choose or score the token at `position`.
void Runner::add_output(const Sequence& sequence, int position) {
  WEFT_ASSERT(samples_.size() < edits_.size());
  const Tokens assumed = Tokens(sequence.drafts).first(std::max(0, position - sequence.length()));
  SampleRow row = sequence.sampling.row(position, assumed, edits_[samples_.size()]);
  if (position < sequence.length()) row.forced = sequence.tokens[position];
  samples_.push_back(row);
  output_rows_.push_back(rows());
}

// Dummy rows write to pages of their own, and have no outputs.
void Runner::pad(Batch batch) {
  const auto size = std::ranges::lower_bound(plan_.padded_sizes, rows());
  if (rows() != std::ssize(batch) || size == plan_.padded_sizes.end()) return;
  while (rows() < *size) add_rows(dummy_);
}

std::vector<float> Runner::read_logits() {
  std::vector<float> logits(samples_.size() * plan_.spec.vocabulary);
  backend_.read(decoder_.logits(), logits);
  return logits;
}

void Runner::copy(PageId from, PageId to, size_t bytes) {
  backend_.copy_page(*pool_, from, to, bytes);
}

void Runner::read(PageId page, std::span<std::byte> bytes) {
  backend_.read_page(*pool_, page, bytes);
}

void Runner::write(PageId page, std::span<const std::byte> bytes) {
  backend_.write_page(*pool_, page, bytes);
}

}  // namespace weft
