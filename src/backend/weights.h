#pragma once

#include <cstddef>
#include <span>

#include "base/dtype.h"

namespace weft {

// Which stored rows make up a matrix: from `first` on, `length` rows out of every `period`. It
// takes apart tensors that fuse several matrices.
struct RowRuns {
  int first = 0;
  int length = 1;
  int period = 1;
};

// A weight matrix in a MappedFile, and the type to keep it in. The mapping must outlive the back
// end: it may run from these bytes, or drop them from memory once it has its own copy.
struct MatrixSource {
  DType type = DType::F32;
  DType keep_as = type;  // Another type quantises it at load.
  int rows = 0;
  int columns = 0;
  std::span<const std::byte> bytes;
  // GGUF stores Llama's Q and K with the two halves of each head interleaved. The head's size here
  // undoes that, so that back ends need one kind of rotation.
  int interleaved_head = 0;
  RowRuns runs;
  // If positive, `bytes` are [columns][transposed_rows]: a stored row runs down. Not for block
  // types.
  int transposed_rows = 0;
  // MXFP4 as Hugging Face keeps it. These are the exponents, one for each block of each stored row,
  // and `bytes` has 16 for each block, with weights 2i and 2i + 1 in the low and high half of byte
  // i.
  std::span<const std::byte> split_scales;
  bool keep_on_cpu = false;  // For the back end that splits a model between a GPU and the CPU.

  size_t stored_row(size_t index) const {
    if (interleaved_head > 0) {
      const size_t half = interleaved_head / 2;
      const size_t in_head = index % interleaved_head;
      index += in_head % half * 2 + in_head / half - in_head;
    }
    if (runs.length == runs.period) return runs.first + index;
    return runs.first + index / runs.length * runs.period + index % runs.length;
  }

  // Whether each row lies in one piece, in its type's usual layout. An embedding's must.
  bool has_whole_rows() const { return transposed_rows == 0 && split_scales.empty(); }

  // Only if it has whole rows.
  const std::byte* row(size_t index) const {
    return bytes.data() + stored_row(index) * byte_size(type, columns);
  }
};

}  // namespace weft
