#pragma once

#include <vector>

#include "backend/cpu/strip_worker.h"
#include "base/thread_pool.h"

namespace weft::cpu {

// Runs a mixture of experts as grouped matrix products.
//
// Each choice of an expert by a row gets a slot. An expert's slots are consecutive and start at a
// tile, so to the kernels they are an ordinary batch. One parallel pass takes the strips of every
// chosen expert's gate and up, and another those of its down. Results wait in their slots until a
// row adds its own in router order, so neither the batch nor the threads can change a bit.
class ExpertMixer {
 public:
  ExpertMixer(const Kernels& kernels, ThreadPool& pool);

  void run(const op::MixExperts& op);

 private:
  struct Choice {
    int expert;
    float weight;
    int slot;
  };

  // Consecutive slots of one expert: what a task takes.
  struct Run {
    int expert;
    int first_slot;
    int tokens;
  };

  std::span<Choice> choices_of(const op::MixExperts& op, int row);
  void reserve(const op::MixExperts& op);
  void route(const op::MixExperts& op, int row);
  void assign_slots(const op::MixExperts& op);
  void gather(const op::MixExperts& op, int row, const StripWorker& worker);
  void multiply_gate_and_up(const op::MixExperts& op);
  void multiply_down(const op::MixExperts& op);
  void sum(const op::MixExperts& op, int row, float* total);

  template <class Body>
  void for_each_row(int rows, const Body& body);
  static StripTask strip_of(const StackedLinear& linear, const Run& run, int strip,
                            const LazyMemory& form);

  const Kernels& kernels_;
  ThreadPool& pool_;
  std::vector<StripWorker> workers_;
  int tile_ = 1;
  std::vector<Choice> choices_;  // [rows][chosen], in router order.
  std::vector<int> next_slots_;  // By expert.
  std::vector<Run> runs_;
  // By slot. A form is activations as a matrix's kernel takes them.
  LazyMemory gate_form_;
  LazyMemory up_form_;  // Only if up has another kernel than gate.
  LazyMemory inner_;
  LazyMemory down_form_;
  LazyMemory results_;
};

}  // namespace weft::cpu
