#pragma once

#include <memory>
#include <span>

#include "cache/kv_cache.h"
#include "engine/model_set.h"
#include "engine/sequence.h"

namespace weft {

// The sequences of a step. Each has grown by the rows that it adds.
using Batch = std::span<Sequence* const>;

// A model on a back end, with its cache. It lays a batch out as one step and runs it.
class Runner : private PageMemory {
 public:
  // The back end and the files must outlive it.
  Runner(Backend& backend, const ModelFiles& files, ModelPlan plan, TierSet tiers = {});

  const ModelPlan& plan() const { return plan_; }
  KvCache& cache() { return cache_; }

  // Returns a token for each output row, in order. The batch must fit plan().limits. The caller
  // commits each sequence afterwards.
  std::span<const Token> run(Batch batch);

  // Of the last step.
  int rows() const { return static_cast<int>(tokens_.size()); }
  double device_seconds() const { return device_seconds_; }
  std::vector<float> read_logits();

 private:
  void copy(PageId from, PageId to, size_t bytes) override;
  void read(PageId page, std::span<std::byte> bytes) override;
  void write(PageId page, std::span<const std::byte> bytes) override;

  void add_rows(Sequence& sequence);
  void add_output(const Sequence& sequence, int position);
  void add_masks(const Sequence& sequence);
  void pad(Batch batch);

  Backend& backend_;
  ModelPlan plan_;
  Decoder decoder_;
  std::unique_ptr<Buffer> pool_;
  KvCache cache_;
  Sequence dummy_;

  std::vector<TokenId> tokens_;
  std::vector<StepSequence> sequences_;
  std::vector<StateSave> saves_;
  std::vector<int> output_rows_;
  std::vector<SampleRow> samples_;
  // By output row.
  std::vector<std::vector<LogitEdit>> edits_;
  std::vector<std::vector<uint32_t>> masks_;
  double device_seconds_ = 0;
};

}  // namespace weft
