#pragma once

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

struct CpuMatrix : Matrix {
  CpuMatrix(const MatrixSource& from, const MatrixKernel& by, const PackedShape& packed_shape)
      : source(from), kernel(by), shape(packed_shape) {}

  MatrixSource source;
  const MatrixKernel& kernel;
  PackedShape shape;
  // Null when running from the mapped file. Each strip is then packed as it is needed, so the
  // kernels and the results are the same.
  std::byte* packed = nullptr;

  size_t panel_stride() const { return shape.panel_bytes() * shape.strips; }
  std::byte* strip(int index) const { return packed + index * shape.panel_bytes(); }
};

struct CpuEmbedding : Embedding {
  CpuEmbedding(const MatrixSource& from, bool release) : source(from), release_pages(release) {}

  MatrixSource source;
  // Rows are read from the file and let go again: the table is large, seldom touched, and often a
  // second copy of the output matrix.
  bool release_pages;
};

}  // namespace weft::cpu
