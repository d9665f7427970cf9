#include "backend/cpu/strip_worker.h"

#include <algorithm>
#include <cstring>

#include "backend/cpu/pack.h"

namespace weft::cpu {
namespace {

// A task's activations should stay in the L2 cache while the strips pass by.
constexpr size_t kTaskActivationBytes = 320 << 10;
// Each run of tokens unpacks the weights again, which shorter runs would not repay.
constexpr int kMinTaskTokens = 96;

}  // namespace

int task_tokens(int tokens, size_t token_bytes, bool packed, int tile, int least_runs) {
  const int limit = packed ? static_cast<int>(kTaskActivationBytes / token_bytes) : kMaxTaskTokens;
  const int runs = ceil_div(tokens, std::clamp(limit, kMinTaskTokens, kMaxTaskTokens));
  return round_up(ceil_div(tokens, std::max(runs, least_runs)), tile);
}

void StripWorker::reserve(const CpuMatrix& matrix, int tokens) {
  row_.ensure(pack_scratch_bytes(matrix.shape, matrix.source.columns));
  if (!matrix.packed) strip_.ensure(kStripPanels * matrix.shape.panel_bytes());
  products_.ensure(2 * sizeof(float) * tokens * matrix.shape.strip_rows());
}

std::span<const float> StripWorker::normalised(std::span<const float> values,
                                               const Norm& norm) const {
  if (!norm.weight) return values;
  kernels_.rms_norm(values, floats_of(norm.weight), norm.epsilon, row());
  return {row(), values.size()};
}

float* StripWorker::multiply(const StripTask& task, int place) const {
  const CpuMatrix& matrix = task.matrix;
  const int strip_rows = matrix.shape.strip_rows();
  StripProduct product{
      .panels = task.panels,
      .blocks = matrix.shape.blocks,
      .activations = task.activations,
      .tokens = task.tokens,
      .out = reinterpret_cast<float*>(products_.data()) + place * task.tokens * strip_rows};
  if (matrix.packed) {
    product.weights = matrix.strip(task.strip) + task.first_panel * matrix.panel_stride();
    product.panel_stride = matrix.panel_stride();
  } else {
    product.weights = strip_.data();
    product.panel_stride = matrix.shape.panel_bytes();
    pack_strip(matrix.source, matrix.shape, task.strip, strip_.data(), product.panel_stride,
               row_.data());
  }
  matrix.kernel.multiply(product);
  for (int token = 0; task.bias && token < task.tokens; ++token) {
    kernels_.add({product.out + token * strip_rows, task.real_rows()},
                 task.bias + task.first_row());
  }
  return product.out;
}

void StripWorker::write(const StripTask& task, const float* products, float* out,
                        bool accumulate) const {
  const size_t count = task.real_rows();
  out += task.first_row();
  for (int token = 0; token < task.tokens; ++token) {
    if (accumulate) {
      kernels_.add({out, count}, products);
    } else {
      std::memcpy(out, products, sizeof(float) * count);
    }
    out += task.matrix.source.rows;
    products += task.matrix.shape.strip_rows();
  }
}

}  // namespace weft::cpu
