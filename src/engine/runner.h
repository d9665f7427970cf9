#pragma once

#include <memory>
#include <span>

#include "base/stopwatch.h"
#include "cache/kv_cache.h"
#include "engine/model_set.h"
#include "engine/sequence.h"
#include "engine/step_counts.h"

namespace weft {

// The sequences of a step. Each has grown by the rows that it adds.
using Batch = std::span<Sequence* const>;

// A step that has been queued.
struct StartedStep {
  StepTicket ticket{};
  int rows = 0;     // With padding.
  int outputs = 0;  // Without.
  Stopwatch since_start;
};

// A model on a back end, with its cache. It lays a batch out as one step and runs it.
class Runner : private PageMemory {
 public:
  // The back end and the files must outlive it. It records the plan's graphs.
  Runner(Backend& backend, const ModelFiles& files, ModelPlan plan, TierSet tiers = {});

  const ModelPlan& plan() const { return plan_; }
  KvCache& cache() { return cache_; }

  // Returns a token for each output row, in order. The batch must fit plan().limits. The caller
  // commits each sequence afterwards.
  std::span<const Token> run(Batch batch) { return finish(start(batch)); }
  // The same in two halves. One more step may start between them, and the sequences may change.
  StartedStep start(Batch batch);
  std::span<const Token> finish(const StartedStep& step);

  // Of the last step that started.
  int rows() const { return static_cast<int>(tokens_.size()); }
  std::vector<float> read_logits();
  // Of the last that finished.
  double device_seconds() const { return device_seconds_; }
  const StepCounts& counts() const { return counts_; }

 private:
  void copy(PageId from, PageId to, size_t bytes) override;
  void read(PageId page, std::span<std::byte> bytes) override;
  void write(PageId page, std::span<const std::byte> bytes) override;

  void compile_kernels();
  void record_graphs();
  std::optional<GraphShape> choose_graph(Batch batch);
  void clear_step();
  StepTicket enqueue(std::optional<GraphShape> graph);
  void add_rows(Sequence& sequence);
  void add_output(const Sequence& sequence, int position);
  void add_masks(const Sequence& sequence);
  void pad(GraphShape graph);

  ModelPlan plan_;
  std::unique_ptr<Backend> split_;  // Null unless some weights stay on the CPU.
  Backend& backend_;
  uint64_t serial_;  // Keeps its graphs apart from those of other models on the back end.
  Decoder decoder_;
  std::unique_ptr<Buffer> pool_;
  KvCache cache_;
  CachedSequence dummy_;

  std::vector<TokenId> tokens_;
  std::vector<StepSequence> sequences_;
  std::vector<StateSave> saves_;
  std::vector<int> output_rows_;
  std::vector<SampleRow> samples_;
  // By output row.
  std::vector<std::vector<LogitEdit>> edits_;
  std::vector<std::vector<uint32_t>> masks_;
  std::vector<PageId> dummy_pages_;
  int real_outputs_ = 0;

  int outstanding_ = 0;
  Stopwatch since_finish_;
  double device_seconds_ = 0;
  StepCounts counts_;
};

}  // namespace weft
