#include "engine/weight_bytes.h"

#include "base/arithmetic.h"

namespace weft {
namespace {

// Drivers hand out large blocks in whole pages of 2 MiB.
size_t as_allocated(size_t bytes) {
  constexpr size_t kGpuPageBytes = 2 << 20;
  return bytes > kGpuPageBytes / 2 ? round_up(bytes, kGpuPageBytes) : bytes;
}

size_t vector_bytes(const std::vector<float>& values) {
  return as_allocated(sizeof(float) * values.size());
}

}  // namespace

CpuWeightBytes cpu_weight_bytes(std::span<const MatrixSource* const> matrices, const Backend& cpu,
                                bool repack) {
  CpuWeightBytes total;
  for (const MatrixSource* matrix : matrices) {
    const size_t bytes = cpu.matrix_bytes(*matrix, repack);
    const size_t stored = byte_size(matrix->type, size_t{1} * matrix->rows * matrix->columns);
    total.resident += bytes;
    total.in_use += repack ? bytes : stored;
  }
  return total;
}

size_t gpu_weight_bytes(const WeightSources& weights, const Backend& gpu) {
  const auto embedding = [&](const MatrixSource& source) {
    return source.keep_on_cpu ? 0 : as_allocated(gpu.embedding_bytes(source));
  };
  const auto matrices = [&](const MatrixSource& source, size_t count) {
    return source.keep_on_cpu ? 0 : as_allocated(count * gpu.matrix_bytes(source, true));
  };
  const auto linear = [&](const LinearSource& source) {
    return matrices(source.matrix, 1) + vector_bytes(source.bias);
  };

  size_t bytes = embedding(weights.embedding) + linear(weights.output);
  if (const auto& inputs = weights.layer_inputs) {
    bytes += embedding(inputs->embedding) + linear(inputs->projection);
  }
  for (const LayerSources& layer : weights.layers) {
    for (const auto& [part, values] : layer.vectors) bytes += vector_bytes(values);
    for (const auto& [part, source] : layer.linears) bytes += linear(source);
    for (const auto& [part, stack] : layer.stacks) {
      bytes += matrices(stack.matrices[0], stack.matrices.size()) + vector_bytes(stack.bias);
    }
  }
  return bytes;
}

}  // namespace weft
