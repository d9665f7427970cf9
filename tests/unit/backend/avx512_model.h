#pragma once

#include "backend/cpu/kernels.h"

namespace weft::cpu {

// The AVX-512 kernels' lanes, tiles and paths over a model of their instructions, for any
// processor. It covers all but the few intrinsics in isa/avx512.cpp.
const Kernels& avx512_model_kernels();

}  // namespace weft::cpu
