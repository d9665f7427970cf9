#pragma once

#include "backend/gpu/matrix/packed_format.h"
#include "backend/weights.h"

namespace weft::gpu {

PackedShape packed_shape(const MatrixSource& source);

size_t pack_scratch_bytes(const MatrixSource& source);
void pack_strip(const MatrixSource& source, int strip, std::byte* out, std::byte* scratch);

}  // namespace weft::gpu
