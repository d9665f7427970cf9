#include "engine/step_cost.h"

#include <algorithm>

namespace weft {

StepCost StepCost::for_gpu(size_t weight_bytes) {
  constexpr double kLaunchSeconds = 3e-4;
  constexpr double kBytesPerSecond = 1e12;
  constexpr double kRowsThatDoubleAStep = 128;
  const double fixed = kLaunchSeconds + static_cast<double>(weight_bytes) / kBytesPerSecond;
  StepCost cost(fixed, fixed / kRowsThatDoubleAStep);
  cost.frozen_ = false;
  cost.guessed_scale_steps_ = 16;
  return cost;
}

// Each part takes the blame for an error in proportion to its share of the prediction.
void StepCost::observe(int rows, double seconds) {
  constexpr double kRate = 0.25;
  if (frozen_ || seconds <= 0) return;
  const double predicted = this->seconds(rows);
  if (!scaled_) {
    fixed_ *= seconds / predicted;
    per_row_ *= seconds / predicted;
    scaled_ = true;
    return;
  }
  // Bounded, because a step that the system interrupted says nothing of the next.
  const double error = std::min(seconds / predicted - 1, 1.0);
  if (guessed_scale_steps_ > 0) {
    --guessed_scale_steps_;
    fixed_ *= 1 + kRate * error;
    per_row_ *= 1 + kRate * error;
    return;
  }
  const double fixed_share = fixed_ / predicted;
  fixed_ *= 1 + kRate * error * fixed_share;
  per_row_ *= 1 + kRate * error * (1 - fixed_share);
}

int StepCost::rows_within(double seconds) const {
  return static_cast<int>(std::clamp((seconds - fixed_) / per_row_, -1e9, 1e9));
}

}  // namespace weft
