#pragma once

#include <vector>

#include "backend/cpu/strip_worker.h"
#include "base/thread_pool.h"

namespace weft::cpu {

// Spreads matrix products over threads. A task is one strip of a matrix for a run of tokens, or a
// half or quarter of a strip if threads would be idle. No sum is ever split, so the number of
// threads cannot change a result.
class Projector {
 public:
  Projector(const Kernels& kernels, ThreadPool& pool);

  void run(const op::Project& op);
  void run(const op::GatedProject& op);

 private:
  // One input, normalised and put in the form that each matrix's kernel takes.
  struct Input {
    int rows = 0;
    int columns = 0;
    const float* values = nullptr;
    Norm norm;
    std::array<const CpuMatrix*, op::kMaxProjections> matrices{};
    std::array<const float*, op::kMaxProjections> biases{};
    std::array<size_t, op::kMaxProjections> offsets{};  // Matrices with one kernel share a form.
    size_t bytes = 0;
    bool per_thread = false;
    int task_tokens = 0;
    int strips = 0;
    int strip_parts = 1;
  };

  struct Workspace {
    StripWorker worker;
    LazyMemory activations;
    bool prepared = false;
  };

  struct Task {
    int strip;
    int part;
    int first_token;
    int tokens;
    int thread;
  };

  void begin(int rows, const Buffer* in, const Norm& norm, std::span<const Linear> linears,
             int strips);
  void divide(int tile, bool packed);
  void prepare(int first_token, int end_token, int thread, std::byte* activations);
  template <class Body>
  void for_each_task(const Body& body);
  StripTask strip_of(int matrix_index, const Task& task) const;

  const Kernels& kernels_;
  ThreadPool& pool_;
  Input input_;
  std::vector<Workspace> workspaces_;
};

}  // namespace weft::cpu
