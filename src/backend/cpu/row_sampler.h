#pragma once

#include <span>
#include <vector>

#include "backend/cpu/survey.h"
#include "backend/step.h"

namespace weft::cpu {

// Chooses one row's token. It never sorts the vocabulary: top-k and top-p gather the heaviest
// tokens, find their edge in a histogram and sort only the bucket that it falls in. Ties go to the
// lower id.
//
// The stages come in the order below. Threads may share the runs of the middle two.
class RowSampler {
 public:
  explicit RowSampler(const Kernels& kernels)
      : kernels_(kernels), choice_(kernels), raw_(kernels) {}

  void reserve(int vocabulary);

  void begin(std::span<const float> logits, const SampleRow& row);
  void find_largest(Survey::Runs runs);
  void weigh(Survey::Runs runs);
  void finish(Token& out);

  static bool needs_weights(const SampleRow& row);

 private:
  void edit(int first, int end) const;
  TokenId pick();
  TokenId likeliest() const;
  TokenId draw_from_all() const;
  void filter();
  double gather_heavier_than(float floor);
  double keep_likeliest(size_t max_count, double max_mass);
  void report_logprobs(Token& out) const;

  const Kernels& kernels_;
  const SampleRow* row_ = nullptr;
  Survey choice_;  // Of the edited logits.
  Survey raw_;     // For log probabilities.
  LazyMemory edited_;
  std::vector<float> run_heaviest_;
  std::vector<TokenId> candidates_;  // In order of id.
  std::vector<TokenId> edge_;
};

}  // namespace weft::cpu
