#pragma once

#include <span>
#include <vector>

#include "backend/backend.h"
#include "backend/cpu/row_sampler.h"
#include "base/thread_pool.h"

namespace weft::cpu {

// Spreads sampling over threads: by rows, and by parts of the vocabulary when rows are few.
class Sampler {
 public:
  Sampler(const Kernels& kernels, ThreadPool& pool);

  void run(const op::Sample& op, std::span<Token> out);

 private:
  ThreadPool& pool_;
  std::vector<RowSampler> samplers_;  // One for each thread.
};

}  // namespace weft::cpu
