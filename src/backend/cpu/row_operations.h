#pragma once

#include "backend/cpu/resources.h"
#include "base/thread_pool.h"

namespace weft::cpu {

// The operations that take each row by itself, and multiply no matrix.
class RowOperations {
 public:
  RowOperations(const Kernels& kernels, ThreadPool& pool) : kernels_(kernels), pool_(pool) {}

  // `previous` is what the step before chose.
  void run(const StepInput& step, const op::Embed& op, std::span<const Token> previous);
  void run(const StepInput& step, const op::RotaryTable& op);
  void run(const op::Add& op);
  static void run(const StepInput& step, const op::KeepOutputRows& op);

 private:
  template <class Body>
  void for_each_row(int rows, int task_rows, const Body& body);

  const Kernels& kernels_;
  ThreadPool& pool_;
  LazyMemory normals_;
  int unreleased_rows_ = 0;
};

}  // namespace weft::cpu
