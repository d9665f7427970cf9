#include "backend/cpu/projector.h"

#include <algorithm>
#include <numeric>

#include "base/error.h"

namespace weft::cpu {
namespace {

// Up to this many tokens, each thread prepares its own activations: that is cheaper than a barrier.
constexpr int kPerThreadTokens = 2;
// With more than one each, fast cores can take over from slow ones.
constexpr int kTasksPerThread = 2;

}  // namespace

Projector::Projector(const Kernels& kernels, ThreadPool& pool) : kernels_(kernels), pool_(pool) {
  for (int i = 0; i < pool.size(); ++i) workspaces_.push_back({StripWorker(kernels)});
}

void Projector::begin(int rows, const Buffer* in, const Norm& norm, std::span<const Linear> linears,
                      int strips) {
  input_ = {.rows = rows,
            .columns = matrix_of(linears[0]).source.columns,
            .values = floats_of(in),
            .norm = norm,
            .per_thread = rows <= kPerThreadTokens,
            .strips = strips};
  int tile = 1;
  bool packed = true;
  for (size_t i = 0; i < linears.size(); ++i) {
    const CpuMatrix& matrix = matrix_of(linears[i]);
    input_.matrices[i] = &matrix;
    input_.biases[i] = floats_of(linears[i].bias);
    size_t twin = 0;
    while (&input_.matrices[twin]->kernel != &matrix.kernel) ++twin;
    input_.offsets[i] = twin < i ? input_.offsets[twin] : input_.bytes;
    if (twin == i) {
      input_.bytes +=
          round_up(matrix.token_bytes() * round_up(rows, matrix.kernel.tile_tokens), 64);
    }
    tile = std::lcm(tile, matrix.kernel.tile_tokens);
    packed = packed && matrix.packed;
  }
  divide(tile, packed);

  for (Workspace& workspace : workspaces_) {
    if (input_.per_thread || &workspace == &workspaces_[0])
      workspace.activations.ensure(input_.bytes);
    for (const Linear& linear : linears) {
      workspace.worker.reserve(matrix_of(linear), input_.task_tokens);
    }
    workspace.prepared = false;
  }
  if (input_.per_thread) return;
  pool_.for_each(ceil_div(rows, tile), [&](int task, int thread) {
    prepare(task * tile, std::min(rows, (task + 1) * tile), thread,
            workspaces_[0].activations.data());
  });
}

// Narrow tasks come before short ones, which would each read the weights again.
void Projector::divide(int tile, bool packed) {
  const int wanted = pool_.size() == 1 ? 1 : kTasksPerThread * pool_.size();
  const int most_parts = !packed ? 1 : input_.rows <= kPerThreadTokens ? kStripPanels : 2;
  const int least_runs = packed ? ceil_div(wanted, input_.strips * most_parts) : 1;
  input_.task_tokens =
      task_tokens(input_.rows, input_.matrices[0]->token_bytes(), packed, tile, least_runs);
  const int tasks = ceil_div(input_.rows, input_.task_tokens) * input_.strips;
  while (input_.strip_parts < most_parts && tasks * input_.strip_parts < wanted) {
    input_.strip_parts *= 2;
  }
}

void Projector::prepare(int first_token, int end_token, int thread, std::byte* activations) {
  const size_t columns = input_.columns;
  for (int token = first_token; token < end_token; ++token) {
    const std::span<const float> values = workspaces_[thread].worker.normalised(
        {input_.values + token * columns, columns}, input_.norm);
    size_t unwritten = 0;  // A shared form comes up again at a lower offset.
    for (int i = 0; i < op::kMaxProjections && input_.matrices[i]; ++i) {
      if (input_.offsets[i] < unwritten) continue;
      input_.matrices[i]->kernel.prepare(values, token, activations + input_.offsets[i]);
      unwritten = input_.offsets[i] + 1;
    }
  }
}

template <class Body>
void Projector::for_each_task(const Body& body) {
  const int strips = input_.strips;
  const int parts = input_.strip_parts;
  pool_.for_each(ceil_div(input_.rows, input_.task_tokens) * parts * strips,
                 [&](int index, int thread) {
                   Workspace& workspace = workspaces_[thread];
                   if (input_.per_thread && !std::exchange(workspace.prepared, true)) {
                     prepare(0, input_.rows, thread, workspace.activations.data());
                   }
                   const int first_token = index / (strips * parts) * input_.task_tokens;
                   const int tokens = std::min(input_.task_tokens, input_.rows - first_token);
                   body(Task{index % strips, index / strips % parts, first_token, tokens, thread},
                        workspace.worker);
                 });
}

StripTask Projector::strip_of(int matrix_index, const Task& task) const {
  const CpuMatrix& matrix = *input_.matrices[matrix_index];
  const std::byte* form = workspaces_[input_.per_thread ? task.thread : 0].activations.data() +
                          input_.offsets[matrix_index];
  const int panels = kStripPanels / input_.strip_parts;
  return {matrix,      input_.biases[matrix_index],
          task.strip,  form + task.first_token * matrix.token_bytes(),
          task.tokens, task.part * panels,
          panels};
}

void Projector::run(const op::Project& op) {
  WEFT_ASSERT(!op.projections.empty() && op.projections.size() <= op::kMaxProjections);
  if (op.rows == 0) return;
  std::array<Linear, op::kMaxProjections> linears;
  int strips = 0;
  for (size_t i = 0; i < op.projections.size(); ++i) {
    linears[i] = op.projections[i].linear;
    strips += matrix_of(linears[i]).shape.strips;
  }
  begin(op.rows, op.in, op.norm, std::span(linears).first(op.projections.size()), strips);
  for_each_task([&](Task task, const StripWorker& worker) {
    int i = 0;
    for (; task.strip >= input_.matrices[i]->shape.strips; ++i) {
      task.strip -= input_.matrices[i]->shape.strips;
    }
    const op::Projection& projection = op.projections[i];
    const StripTask strip = strip_of(i, task);
    float* products = worker.multiply(strip);
    if (projection.soft_cap > 0) {
      kernels_.soft_cap({products, strip.product_floats()}, projection.soft_cap);
    }
    worker.write(strip, products,
                 row_of(projection.out, task.first_token, strip.matrix.source.rows), op.accumulate);
  });
}

void Projector::run(const op::GatedProject& op) {
  if (op.rows == 0) return;
  const std::array linears{op.gate, op.up};
  const CpuMatrix& matrix = matrix_of(op.gate);
  begin(op.rows, op.in, op.norm, std::span(linears).first(op.up.matrix ? 2 : 1),
        matrix.shape.strips);
  for_each_task([&](const Task& task, const StripWorker& worker) {
    const StripTask strip = strip_of(0, task);
    float* gate = worker.multiply(strip);
    if (op.up.matrix) {
      const float* up = worker.multiply(strip_of(1, task), 1);
      kernels_.gate({gate, strip.product_floats()}, up, op.gating);
    } else {
      const op::Columns& given = op.given_up;
      for (int token = 0; token < task.tokens; ++token) {
        const float* up = row_of(given.buffer, task.first_token + token, given.width) + given.first;
        kernels_.gate({gate + token * matrix.shape.strip_rows(), strip.real_rows()},
                      up + strip.first_row(), op.gating);
      }
    }
    worker.write(strip, gate, row_of(op.out, task.first_token, matrix.source.rows));
  });
}

}  // namespace weft::cpu
