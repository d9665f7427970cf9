#pragma once

#include "backend/cpu/packed_layout.h"
#include "backend/weights.h"

namespace weft::cpu {

// Room to convert a panel's rows: whole cache lines, and enough for a row of floats.
size_t pack_scratch_bytes(const PackedShape& shape, int columns);

// Writes one strip of `source` in the packed layout, its panels `panel_stride` bytes apart. The
// packed type is source.keep_as, or F32 with the values that keep_as would hold.
void pack_strip(const MatrixSource& source, const PackedShape& shape, int strip, std::byte* out,
                size_t panel_stride, std::byte* scratch);

}  // namespace weft::cpu
