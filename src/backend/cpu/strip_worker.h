#pragma once

#include <algorithm>

#include "backend/cpu/resources.h"

namespace weft::cpu {

// One strip of a matrix, or some of its panels, for a run of tokens that starts at a tile.
struct StripTask {
  const CpuMatrix& matrix;
  const float* bias;  // For all rows of the matrix, or null.
  int strip;
  const std::byte* activations;
  int tokens;
  int first_panel = 0;
  int panels = kStripPanels;  // Fewer only of a packed matrix.

  int first_row() const { return (strip * kStripPanels + first_panel) * matrix.shape.panel_rows; }
  size_t product_floats() const { return size_t{1} * tokens * matrix.shape.strip_rows(); }
  // The rows that are not padding.
  size_t real_rows() const {
    return std::clamp(matrix.source.rows - first_row(), 0, panels * matrix.shape.panel_rows);
  }
};

// Before it is rounded up to a tile.
inline constexpr int kMaxTaskTokens = 256;

// How many tokens a task should take, of `tokens` that all meet one matrix: a multiple of `tile`.
// It makes `least_runs` of them, if the tokens fill so many tiles.
int task_tokens(int tokens, size_t token_bytes, bool packed, int tile, int least_runs = 1);

// What one thread needs for its share of matrix products. Only reserve allocates.
class alignas(64) StripWorker {
 public:
  explicit StripWorker(const Kernels& kernels) : kernels_(kernels) {}

  void reserve(const CpuMatrix& matrix, int tokens);

  // Room for one row of a reserved matrix's input. Any other call may overwrite it.
  float* row() const { return reinterpret_cast<float*>(row_.data()); }
  // `values` itself if there is no norm, and otherwise row().
  std::span<const float> normalised(std::span<const float> values, const Norm& norm) const;

  // Returns [tokens][rows of a strip]. There are two places for it, for a gate and its up.
  float* multiply(const StripTask& task, int place = 0) const;
  // Puts products in their columns of `out`, which starts at the task's first token.
  void write(const StripTask& task, const float* products, float* out,
             bool accumulate = false) const;

 private:
  const Kernels& kernels_;
  LazyMemory row_;
  LazyMemory strip_;
  LazyMemory products_;
};

}  // namespace weft::cpu
