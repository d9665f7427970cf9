#include "backend/cpu/projector.h"

#include <algorithm>
#include <cstring>
#include <numeric>

#include "backend/cpu/pack.h"
#include "base/error.h"

namespace weft::cpu {
namespace {

// Up to this many tokens, each thread prepares its own activations: that is cheaper than a barrier.
constexpr int kPerThreadTokens = 2;
// A task's activations should stay in the L2 cache while the strips pass by.
constexpr size_t kTaskActivationBytes = 320 << 10;
// Each run of tokens unpacks the weights again, which shorter runs would not repay.
constexpr int kMinTaskTokens = 96;
constexpr int kMaxTaskTokens = 256;

const CpuMatrix& matrix_of(const Linear& linear) {
  return *static_cast<const CpuMatrix*>(linear.matrix);
}

size_t token_bytes(const CpuMatrix& matrix) {
  return matrix.kernel.activation_block_bytes * matrix.shape.blocks;
}

// The rows of a strip that are not padding.
size_t real_rows(const CpuMatrix& matrix, int strip) {
  return std::min(matrix.shape.strip_rows(),
                  matrix.source.rows - strip * matrix.shape.strip_rows());
}

}  // namespace

Projector::Projector(const Kernels& kernels, ThreadPool& pool)
    : kernels_(kernels), pool_(pool), workspaces_(pool.size()) {}

void Projector::begin(int rows, const Buffer* in, const Norm& norm,
                      std::span<const Linear> linears) {
  input_ = {.rows = rows,
            .columns = matrix_of(linears[0]).source.columns,
            .values = floats_of(in),
            .norm = norm,
            .per_thread = rows <= kPerThreadTokens};
  int tile = 1;
  size_t strip_bytes = 0;
  for (size_t i = 0; i < linears.size(); ++i) {
    const CpuMatrix& matrix = matrix_of(linears[i]);
    input_.matrices[i] = &matrix;
    size_t twin = 0;
    while (&input_.matrices[twin]->kernel != &matrix.kernel) ++twin;
    input_.offsets[i] = twin < i ? input_.offsets[twin] : input_.bytes;
    if (twin == i) {
      input_.bytes += round_up(token_bytes(matrix) * round_up(rows, matrix.kernel.tile_tokens), 64);
    }
    tile = std::lcm(tile, matrix.kernel.tile_tokens);
    if (!matrix.packed)
      strip_bytes = std::max(strip_bytes, kStripPanels * matrix.shape.panel_bytes());
  }
  const int fitting = static_cast<int>(kTaskActivationBytes / token_bytes(*input_.matrices[0]));
  const int limit = strip_bytes > 0 ? kMaxTaskTokens : fitting;
  const int runs = ceil_div(rows, std::clamp(limit, kMinTaskTokens, kMaxTaskTokens));
  input_.task_tokens = round_up(ceil_div(rows, runs), tile);

  for (Workspace& workspace : workspaces_) {
    if (input_.per_thread || &workspace == &workspaces_[0])
      workspace.activations.ensure(input_.bytes);
    workspace.row.ensure(pack_scratch_bytes(input_.matrices[0]->shape, input_.columns));
    workspace.strip.ensure(strip_bytes);
    workspace.products.ensure(sizeof(float) * kMaxMatrices * input_.task_tokens *
                              input_.matrices[0]->shape.strip_rows());
    workspace.prepared = false;
  }
  if (input_.per_thread) return;
  pool_.for_each(ceil_div(rows, tile), [&](int task, int thread) {
    prepare(task * tile, std::min(rows, (task + 1) * tile), thread,
            workspaces_[0].activations.data());
  });
}

void Projector::prepare(int first_token, int end_token, int thread, std::byte* activations) {
  const size_t columns = input_.columns;
  for (int token = first_token; token < end_token; ++token) {
    std::span<const float> values(input_.values + token * columns, columns);
    if (input_.norm.weight) {
      auto* normal = reinterpret_cast<float*>(workspaces_[thread].row.data());
      kernels_.rms_norm(values, floats_of(input_.norm.weight), input_.norm.epsilon, normal);
      values = {normal, columns};
    }
    size_t unwritten = 0;  // A shared form comes up again at a lower offset.
    for (int i = 0; i < kMaxMatrices && input_.matrices[i]; ++i) {
      if (input_.offsets[i] < unwritten) continue;
      input_.matrices[i]->kernel.prepare(values, token, activations + input_.offsets[i]);
      unwritten = input_.offsets[i] + 1;
    }
  }
}

template <class Body>
void Projector::for_each_task(int strips, const Body& body) {
  pool_.for_each(ceil_div(input_.rows, input_.task_tokens) * strips, [&](int index, int thread) {
    Workspace& workspace = workspaces_[thread];
    if (input_.per_thread && !std::exchange(workspace.prepared, true)) {
      prepare(0, input_.rows, thread, workspace.activations.data());
    }
    const int first_token = index / strips * input_.task_tokens;
    body(Task{index % strips, first_token, std::min(input_.task_tokens, input_.rows - first_token),
              thread});
  });
}

float* Projector::multiply(int matrix_index, const Buffer* bias, const Task& task) {
  const CpuMatrix& matrix = *input_.matrices[matrix_index];
  const int strip_rows = matrix.shape.strip_rows();
  const Workspace& workspace = workspaces_[task.thread];
  StripProduct product{
      .blocks = matrix.shape.blocks,
      .activations = workspaces_[input_.per_thread ? task.thread : 0].activations.data() +
                     input_.offsets[matrix_index] + task.first_token * token_bytes(matrix),
      .tokens = task.tokens,
      .out = reinterpret_cast<float*>(workspace.products.data()) +
             matrix_index * task.tokens * strip_rows};
  if (matrix.packed) {
    product.weights = matrix.strip(task.strip);
    product.panel_stride = matrix.panel_stride();
  } else {
    product.weights = workspace.strip.data();
    product.panel_stride = matrix.shape.panel_bytes();
    pack_strip(matrix.source, matrix.shape, task.strip, workspace.strip.data(),
               product.panel_stride, workspace.row.data());
  }
  matrix.kernel.multiply(product);
  for (int token = 0; bias && token < task.tokens; ++token) {
    kernels_.add({product.out + token * strip_rows, real_rows(matrix, task.strip)},
                 floats_of(bias) + task.strip * strip_rows);
  }
  return product.out;
}

void Projector::write(const float* products, const CpuMatrix& matrix, const Task& task, Buffer* out,
                      bool accumulate) const {
  const int strip_rows = matrix.shape.strip_rows();
  const size_t width = matrix.source.rows;
  const size_t count = real_rows(matrix, task.strip);
  float* row = floats_of(out) + task.first_token * width + task.strip * strip_rows;
  for (int token = 0; token < task.tokens; ++token, row += width, products += strip_rows) {
    if (accumulate) {
      kernels_.add({row, count}, products);
    } else {
      std::memcpy(row, products, sizeof(float) * count);
    }
  }
}

void Projector::run(const op::Project& op) {
  WEFT_ASSERT(!op.projections.empty() && op.projections.size() <= kMaxMatrices);
  if (op.rows == 0) return;
  std::array<Linear, kMaxMatrices> linears;
  int strips = 0;
  for (size_t i = 0; i < op.projections.size(); ++i) {
    linears[i] = op.projections[i].linear;
    strips += matrix_of(linears[i]).shape.strips;
  }
  begin(op.rows, op.in, op.norm, std::span(linears).first(op.projections.size()));
  for_each_task(strips, [&](Task task) {
    int i = 0;
    for (; task.strip >= input_.matrices[i]->shape.strips; ++i) {
      task.strip -= input_.matrices[i]->shape.strips;
    }
    write(multiply(i, linears[i].bias, task), *input_.matrices[i], task, op.projections[i].out,
          op.accumulate);
  });
}

void Projector::run(const op::GatedProject& op) {
  if (op.rows == 0) return;
  begin(op.rows, op.in, op.norm, std::array{op.gate, op.up});
  const CpuMatrix& matrix = matrix_of(op.gate);
  for_each_task(matrix.shape.strips, [&](const Task& task) {
    float* gate = multiply(0, op.gate.bias, task);
    const float* up = multiply(1, op.up.bias, task);
    kernels_.gate({gate, size_t{1} * task.tokens * matrix.shape.strip_rows()}, up);
    write(gate, matrix, task, op.out, false);
  });
}

}  // namespace weft::cpu
