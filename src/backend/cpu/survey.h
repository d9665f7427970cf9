#pragma once

#include <span>
#include <vector>

#include "backend/cpu/kernels.h"
#include "base/memory.h"

namespace weft::cpu {

// The two passes over a row of logits that any thread can take a share of. They sum it up by runs,
// so that a choice need look into only a few. Runs are fixed: how they are shared changes no bit.
class Survey {
 public:
  static constexpr int kRunLogits = 512;

  struct Runs {
    int first;
    int end;
  };

  explicit Survey(const Kernels& kernels) : kernels_(kernels) {}

  // Makes room, and touches none that is of the vocabulary's size.
  void reserve(int vocabulary);
  void begin(std::span<const float> logits);

  void find_largest(Runs runs);
  // Once every run has its largest: weight = exp((logit - largest) * scale).
  void weigh(Runs runs, float scale);

  std::span<const float> logits() const { return logits_; }
  std::span<const float> run_largest() const { return run_largest_; }
  float largest() const { return kernels_.maximum(run_largest_); }  // NaN if any logit is.

  float* weights() const { return reinterpret_cast<float*>(weights_.data()); }
  std::span<const double> run_masses() const { return run_masses_; }
  double mass() const;

  // The id after a run's last.
  int end_of(int run) const { return std::min<int>((run + 1) * kRunLogits, logits_.size()); }

 private:
  std::span<const float> logits_of(int run) const;

  const Kernels& kernels_;
  std::span<const float> logits_;
  std::vector<float> run_largest_;
  std::vector<double> run_masses_;
  LazyMemory weights_;
};

}  // namespace weft::cpu
