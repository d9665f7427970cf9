#include "backend/cpu/survey.h"

#include <cmath>
#include <numeric>

#include "base/arithmetic.h"

namespace weft::cpu {

void Survey::reserve(int vocabulary) {
  run_largest_.resize(ceil_div(vocabulary, kRunLogits));
  run_masses_.resize(run_largest_.size());
  weights_.ensure(sizeof(float) * vocabulary);
}

void Survey::begin(std::span<const float> logits) { logits_ = logits; }

std::span<const float> Survey::logits_of(int run) const {
  return logits_.first(end_of(run)).subspan(size_t{1} * run * kRunLogits);
}

void Survey::find_largest(Runs runs) {
  for (int run = runs.first; run < runs.end; ++run) {
    run_largest_[run] = kernels_.maximum(logits_of(run));
  }
}

void Survey::weigh(Runs runs, float scale) {
  const float shift = largest();
  if (!std::isfinite(shift)) return;
  for (int run = runs.first; run < runs.end; ++run) {
    run_masses_[run] =
        kernels_.exponentials(logits_of(run), shift, scale, weights() + run * kRunLogits);
  }
}

double Survey::mass() const { return std::accumulate(run_masses_.begin(), run_masses_.end(), 0.0); }

}  // namespace weft::cpu
