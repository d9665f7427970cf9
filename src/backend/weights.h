#pragma once

#include <cstddef>
#include <span>

#include "base/dtype.h"

namespace weft {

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

  size_t stored_row(size_t index) const {
    if (interleaved_head == 0) return index;
    const size_t half = interleaved_head / 2;
    const size_t in_head = index % interleaved_head;
    return index - in_head + in_head % half * 2 + in_head / half;
  }

  const std::byte* row(size_t index) const {
    return bytes.data() + stored_row(index) * byte_size(type, columns);
  }
};

}  // namespace weft
