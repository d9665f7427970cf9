#pragma once

#include "backend/weights.h"

namespace weft {

inline constexpr int kMaxRowsRead = 16;

// Whole cache lines, and enough for a row of floats.
size_t row_scratch_bytes(int columns);

// Finds consecutive rows in the usual layout of `type`, which is source.keep_as, or F32 with the
// values that keep_as would hold. Those that the file does not hold so are made in `scratch`, which
// has row_scratch_bytes for each.
void read_rows(const MatrixSource& source, DType type, int first, std::span<const std::byte*> rows,
               std::byte* scratch);

}  // namespace weft
