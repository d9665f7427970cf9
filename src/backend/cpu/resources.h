#pragma once

#include <algorithm>
#include <vector>

#include "backend/backend.h"
#include "backend/cpu/kernels.h"
#include "backend/cpu/packed_layout.h"
#include "base/memory.h"

// What the opaque resources are on the CPU.
namespace weft::cpu {

struct CpuBuffer : Buffer {
  explicit CpuBuffer(size_t bytes) : memory(bytes) {}

  LazyMemory memory;
};

inline std::byte* bytes_of(const Buffer* buffer) {
  return buffer ? static_cast<const CpuBuffer*>(buffer)->memory.data() : nullptr;
}

inline float* floats_of(const Buffer* buffer) { return reinterpret_cast<float*>(bytes_of(buffer)); }

inline float* row_of(const Buffer* buffer, size_t row, size_t width) {
  return floats_of(buffer) + row * width;
}

inline const StepSequence& sequence_of(const StepInput& step, int row) {
  return std::ranges::upper_bound(step.sequences, row, {}, &StepSequence::first_row)[-1];
}

struct CpuMatrix {
  MatrixSource source;
  const MatrixKernel& kernel;
  PackedShape shape;
  // Null when running from the mapped file. Each strip is then packed as it is needed, so the
  // kernels and the results are the same.
  std::byte* packed = nullptr;

  // Of one token's activations, in the form that the kernel takes.
  size_t token_bytes() const { return kernel.activation_block_bytes * shape.blocks; }
  size_t panel_stride() const { return shape.panel_bytes() * shape.strips; }
  std::byte* strip(int index) const { return packed + index * shape.panel_bytes(); }
};

struct CpuSingleMatrix : Matrix {
  explicit CpuSingleMatrix(const CpuMatrix& loaded) : matrix(loaded) {}

  CpuMatrix matrix;
};

struct CpuStack : Stack {
  std::vector<CpuMatrix> matrices;
};

inline const CpuMatrix& matrix_of(const Linear& linear) {
  return static_cast<const CpuSingleMatrix*>(linear.matrix)->matrix;
}

inline const std::vector<CpuMatrix>& experts_of(const StackedLinear& linear) {
  return static_cast<const CpuStack*>(linear.matrices)->matrices;
}

struct CpuEmbedding : Embedding {
  CpuEmbedding(const MatrixSource& from, bool release) : source(from), release_pages(release) {}

  MatrixSource source;
  // Rows are read from the file and let go again: the table is large, seldom touched, and often a
  // second copy of the output matrix.
  bool release_pages;
};

}  // namespace weft::cpu
