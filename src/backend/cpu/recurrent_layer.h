#pragma once

#include <vector>

#include "backend/cpu/resources.h"
#include "base/thread_pool.h"

namespace weft::cpu {

// Spreads a gated delta-rule layer over threads. Tokens are taken one by one, in prefill too, so
// chunks cannot change a bit.
//
// A state's page holds each value head's S, and then for each head of q, k and v its last
// taps - 1 inputs, oldest first. There are two passes, the convolution and then the rule, and a
// task in either is one head of one sequence. It alone touches that part of the sequence's pages,
// and reads before it writes, which is why a save may overwrite the state.
class RecurrentLayer {
 public:
  RecurrentLayer(const Kernels& kernels, ThreadPool& pool);

  static size_t state_bytes(const RecurrentShape& shape);

  void run(const StepInput& step, const op::Recur& op);

 private:
  void convolve(const op::Recur& op, const StepSequence& sequence, int head, float* scratch) const;
  void apply_rule(const op::Recur& op, const StepSequence& sequence, int value_head,
                  float* scratch) const;
  // Heads are counted through q, k and v.
  float* convolved(const RecurrentShape& shape, int head, int row) const;

  const Kernels& kernels_;
  ThreadPool& pool_;
  size_t rows_ = 0;
  LazyMemory convolved_;  // [head][row][size of the head]
  std::vector<LazyMemory> workspaces_;
};

}  // namespace weft::cpu
