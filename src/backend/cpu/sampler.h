#pragma once

#include <span>
#include <vector>

#include "backend/cpu/kernels.h"
#include "backend/step.h"

namespace weft::cpu {

// Chooses tokens for one thread. It never sorts the vocabulary: top-k and top-p find their edge
// in a histogram and sort only the bucket that it falls in. Ties go to the lower id.
class Sampler {
 public:
  explicit Sampler(const Kernels& kernels) : kernels_(kernels) {}

  // Makes room, so that choose allocates nothing of the vocabulary's size. It touches none of it.
  void reserve(int vocabulary);

  void choose(std::span<const float> logits, const SampleRow& row, Token& out);

 private:
  std::span<const float> edited(std::span<const float> logits, const SampleRow& row);
  TokenId likeliest(std::span<const float> logits) const;
  TokenId pick(std::span<const float> logits, const SampleRow& row);
  double keep_likeliest(std::span<const float> logits, size_t max_count, double max_mass);
  void report_logprobs(std::span<const float> logits, int count, Token& out);

  const Kernels& kernels_;
  std::vector<float> edited_;
  std::vector<float> weights_;
  std::vector<TokenId> candidates_;  // In order of id.
  std::vector<TokenId> edge_;
};

}  // namespace weft::cpu
