#pragma once

#include "backend/gpu/resources.h"

namespace weft::gpu {

// Gated delta-rule layers, and the layout of their state.
class Recurrence {
 public:
  explicit Recurrence(Device& device) : device_(device), scratch_(device) {}

  static size_t state_bytes(const RecurrentShape& shape);

  void run(const StepView& step, const op::Recur& op);

 private:
  Device& device_;
  Scratch scratch_;
};

}  // namespace weft::gpu
