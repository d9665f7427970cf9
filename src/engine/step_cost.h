#pragma once

#include <cstddef>

namespace weft {

// Learns how long steps take: a fixed part, mostly reading the weights, and a part for each row.
// It steers only how work is batched, which never changes a result.
class StepCost {
 public:
  StepCost() = default;
  // One that does not learn.
  StepCost(double fixed_seconds, double row_seconds)
      : fixed_(fixed_seconds), per_row_(row_seconds), frozen_(true), scaled_(true) {}
  // A first idea for a GPU. It has a scale, because the first step there is often a slow one.
  static StepCost for_gpu(size_t weight_bytes);

  void observe(int rows, double seconds);

  bool has_scale() const { return scaled_; }
  double seconds(int rows) const { return fixed_ + per_row_ * rows; }
  double row_seconds() const { return per_row_; }
  // May be negative.
  int rows_within(double seconds) const;

 private:
  // Only their ratio counts until the first step is seen. It is that of a few processor cores.
  double fixed_ = 4e-3;
  double per_row_ = 1e-3;
  bool frozen_ = false;
  bool scaled_ = false;
  int guessed_scale_steps_ = 0;  // For so many more, an error is the fault of both parts alike.
};

}  // namespace weft
