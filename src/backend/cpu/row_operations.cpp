#include "backend/cpu/row_operations.h"

#include <cmath>
#include <cstring>

#include "base/error.h"
#include "base/files.h"
#include "formats/convert.h"

namespace weft::cpu {
namespace {

// Less than these is not worth a barrier.
constexpr int kAddTaskFloats = 16 << 10;
constexpr int kRotaryTaskAngles = 128;

// A page fault can map megabytes around a row, so a long prompt lets go as it reads.
constexpr int kReleaseEveryRows = 16;

}  // namespace

template <class Body>
void RowOperations::for_each_row(int rows, int task_rows, const Body& body) {
  pool_.for_each(ceil_div(rows, task_rows), [&](int task, int thread) {
    const int end = std::min(rows, (task + 1) * task_rows);
    for (int row = task * task_rows; row < end; ++row) body(row, thread);
  });
}

void RowOperations::run(const StepInput& step, const op::Embed& op,
                        std::span<const Token> previous) {
  const auto& table = *static_cast<const CpuEmbedding*>(op.table);
  const size_t width = table.source.columns;
  const int rows = static_cast<int>(step.tokens.size());
  const int batch = std::max(kReleaseEveryRows, pool_.size());
  for (int first = 0; first < rows; first += batch) {
    const int count = std::min(batch, rows - first);
    pool_.for_each(count, [&](int task, int) {
      TokenId token = step.tokens[first + task];
      if (token < 0) token = std::max(0, previous[previous_output(token)].id);
      WEFT_ASSERT(token < table.source.rows);
      const std::span<float> out(row_of(op.out, first + task, width), width);
      dequantize(table.source.type, table.source.row(token), out);
      if (op.scale != 1) kernels_.blend(out, nullptr, out.data(), op.scale, 1);
    });
    if (!table.release_pages) continue;
    unreleased_rows_ += count;
    if (unreleased_rows_ < kReleaseEveryRows) continue;
    release_mapped_pages(table.source.bytes);
    unreleased_rows_ = 0;
  }
}

void RowOperations::run(const StepInput& step, const op::RotaryTable& op) {
  const float* frequencies = floats_of(op.frequencies);
  const int rows = static_cast<int>(step.tokens.size());
  for_each_row(rows, ceil_div(kRotaryTaskAngles, std::max(op.pairs, 1)), [&](int row, int) {
    const StepSequence& sequence = sequence_of(step, row);
    const int position = sequence.first_position + row - sequence.first_row;
    float* out = row_of(op.out, row, 2 * op.pairs);
    for (int i = 0; i < op.pairs; ++i) {
      // Rounded to f32, as the models were trained.
      const float angle = static_cast<float>(position) * frequencies[i];
      out[i] = op.scale * std::cos(angle);
      out[op.pairs + i] = op.scale * std::sin(angle);
    }
  });
}

void RowOperations::run(const op::Add& op) {
  const size_t width = op.width;
  const size_t stride = round_up(width, 16);  // Whole cache lines for each thread.
  auto* normals = reinterpret_cast<float*>(normals_.ensure(sizeof(float) * stride * pool_.size()));
  for_each_row(op.rows, ceil_div(kAddTaskFloats, op.width), [&](int row, int thread) {
    const float* in = row_of(op.in, row, width);
    if (op.norm.weight) {
      float* normal = normals + thread * stride;
      kernels_.rms_norm({in, width}, floats_of(op.norm.weight), op.norm.epsilon, normal);
      in = normal;
    }
    const float weight = op.gate ? 1 / (1 + std::exp(-floats_of(op.gate)[row])) : 1;
    const float* base = op.base ? row_of(op.base, row, width) : nullptr;
    kernels_.blend({row_of(op.out, row, width), width}, base, in, weight, op.scale);
  });
}

void RowOperations::run(const StepInput& step, const op::KeepOutputRows& op) {
  float* rows = floats_of(op.buffer);
  const size_t width = op.width;
  for (int i = 0; i < std::ssize(step.output_rows); ++i) {
    if (step.output_rows[i] == i) continue;
    std::memcpy(rows + i * width, rows + step.output_rows[i] * width, sizeof(float) * width);
  }
}

}  // namespace weft::cpu
