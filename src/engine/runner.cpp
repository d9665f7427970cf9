#include "engine/runner.h"

#include <atomic>

#include "backend/split/split_backend.h"
#include "base/arithmetic.h"
#include "base/error.h"
#include "base/log.h"
#include "base/memory.h"

namespace weft {
namespace {

uint64_t next_runner_serial() {
  static std::atomic<uint64_t> count;
  return ++count;
}

std::unique_ptr<Backend> split_if_planned(Backend& gpu, const ModelPlan& plan) {
  if (!plan.placement.is_split) return nullptr;
  return split::make_backend(gpu, make_backend(plan.cpu_side));
}

}  // namespace

Runner::Runner(Backend& backend, const ModelFiles& files, ModelPlan plan, TierSet tiers)
    : plan_(std::move(plan)),
      split_(split_if_planned(backend, plan_)),
      backend_(split_ ? *split_ : backend),
      serial_(next_runner_serial()),
      decoder_(backend_, plan_.spec, plan_.placement.mark(files.weights), plan_.limits,
               plan_.repack),
      pool_(backend_.allocate(plan_.cache_bytes)),
      cache_(plan_.layout, plan_.cache_bytes, *this, std::move(tiers)),
      edits_(plan_.limits.max_outputs),
      masks_(plan_.limits.max_outputs) {
  // At most one for each row, and steps hold views of them.
  saves_.reserve(plan_.limits.max_rows);
  if (plan_.repack) files.checkpoint.release_pages();
  log::info(fmt::format("{} model, {} {}, on {}", files.checkpoint.family().name,
                        format_bytes(plan_.weight_bytes + plan_.cpu_side_bytes),
                        plan_.repack ? "in memory" : "mapped", backend_.description()));
  if (backend_.compiles_kernels()) compile_kernels();
  if (!plan_.graphs.shapes.empty()) record_graphs();
}

// So that no request waits for the compiler. The number of rows picks the kernels.
void Runner::compile_kernels() {
  const Stopwatch stopwatch;
  const SampleRow greedy;
  for (int wanted = 1; wanted < 4 * plan_.limits.max_rows; wanted *= 4) {
    const int rows = std::min(wanted, plan_.limits.max_rows);
    const std::vector<TokenId> tokens(rows);
    const StepSequence sequence{.rows = rows};
    const int last_row = rows - 1;
    const StepInput input{.layers = plan_.layout.layers(),
                          .tokens = tokens,
                          .sequences = {&sequence, 1},
                          .output_rows = {&last_row, 1},
                          .block_tokens = plan_.layout.block_tokens(),
                          .is_rehearsal = true};
    decoder_.enqueue(input, {&greedy, 1}, *pool_);
  }
  log::info(fmt::format("prepared the kernels in {:.2f} s", stopwatch.seconds()));
}

// Each is a step of dummy rows alone. The largest go first, so that scratch space grows seldom.
void Runner::record_graphs() {
  const Stopwatch stopwatch;
  // It stays open, so that a full cache cannot leave padding without its pages.
  WEFT_ASSERT(cache_.open(dummy_, {}, 1) && cache_.grow(dummy_, 1));
  std::vector<GraphShape> shapes = plan_.graphs.shapes;
  std::ranges::stable_sort(shapes, std::greater(), &GraphShape::rows);
  for (const GraphShape& shape : shapes) {
    clear_step();
    backend_.wait(enqueue(shape));
  }
  log::info(fmt::format("recorded {} graphs in {:.2f} s", shapes.size(), stopwatch.seconds()));
}

StartedStep Runner::start(Batch batch) {
  clear_step();
  for (Sequence* sequence : batch) {
    add_rows(*sequence);
    counts_.padded_rows += sequence->fillers;
  }
  real_outputs_ = static_cast<int>(samples_.size());
  const std::optional<GraphShape> graph = choose_graph(batch);
  if (graph) counts_.padded_rows += graph->rows() - rows();
  if (outstanding_++ > 0) ++counts_.overlapped;

  StartedStep step{.outputs = real_outputs_};
  step.ticket = enqueue(graph);
  step.rows = rows();
  return step;
}

std::span<const Token> Runner::finish(const StartedStep& step) {
  const std::span<const Token> outputs = backend_.wait(step.ticket);
  --outstanding_;
  // A step that was queued early begins when the one ahead of it ends.
  device_seconds_ = std::min(step.since_start.seconds(), since_finish_.seconds());
  since_finish_ = {};
  return outputs.first(step.outputs);
}

std::optional<GraphShape> Runner::choose_graph(Batch batch) {
  const auto eager = [&](EagerReason reason) {
    ++counts_.eager[static_cast<int>(reason)];
    return std::nullopt;
  };
  if (plan_.graphs.shapes.empty()) return eager(EagerReason::NoGraphs);
  if (!std::ranges::all_of(batch, &Sequence::is_decode_step)) return eager(EagerReason::Prefill);
  const auto [fewest, most] = std::ranges::minmax(batch, {}, &Sequence::rows);
  const GraphShape step{most->rows() - 1, static_cast<int>(batch.size())};
  if (!plan_.graphs.covering({0, step.sequences})) return eager(EagerReason::BatchSize);
  const std::optional<GraphShape> graph = plan_.graphs.covering(step);
  if (!graph || graph->drafts != fewest->rows() - 1) return eager(EagerReason::Drafts);
  ++counts_.replayed;
  return graph;
}

void Runner::clear_step() {
  tokens_.clear();
  sequences_.clear();
  saves_.clear();
  output_rows_.clear();
  samples_.clear();
}

StepTicket Runner::enqueue(std::optional<GraphShape> graph) {
  if (graph) pad(*graph);
  // Up to 64 drafts and 2^16 sequences.
  const uint64_t key = graph ? serial_ << 32 | graph->sequences << 8 | graph->drafts : 0;
  const StepInput input{.layers = plan_.layout.layers(),
                        .tokens = tokens_,
                        .sequences = sequences_,
                        .output_rows = output_rows_,
                        .block_tokens = plan_.layout.block_tokens(),
                        .graph = key};
  return decoder_.enqueue(input, samples_, *pool_);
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
  const int drafts = sequence.real_drafts();
  int assumed = 0;
  for (size_t row = samples_.size() - 1 - sequence.drafts.size();; ++row, ++assumed) {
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

// Dummy sequences all write to one block and one state of their own, and nobody sees their outputs.
void Runner::pad(GraphShape graph) {
  if (rows() == graph.rows()) return;
  const int each = 1 + graph.drafts;
  const PageTables& tables = cache_.tables(dummy_);
  dummy_pages_.clear();
  for (int block = 0; block < plan_.layout.blocks(each); ++block) {
    dummy_pages_.insert(dummy_pages_.end(), tables.blocks.begin(), tables.blocks.end());
  }
  const size_t first_save = saves_.size();
  if (!tables.states.empty()) {
    saves_.push_back({each, std::span(tables.states).last(plan_.layout.layers())});
  }
  while (rows() < graph.rows()) {
    sequences_.push_back({.first_row = rows(),
                          .rows = each,
                          .pages = dummy_pages_,
                          .saves = std::span(saves_).subspan(first_save)});
    for (int row = 0; row < each; ++row) {
      output_rows_.push_back(rows());
      samples_.emplace_back();
      tokens_.push_back(0);
    }
  }
}

std::vector<float> Runner::read_logits() {
  std::vector<float> logits(size_t{1} * real_outputs_ * plan_.spec.vocabulary);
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
