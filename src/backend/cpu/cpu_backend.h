#pragma once

#include "backend/backend.h"
#include "backend/cpu/kernels.h"

namespace weft::cpu {

// Runs each operation as it is queued. With the same kernels, a token's results are bit-identical
// whatever the threads, the other rows of the step, or the steps that filled its pages.
std::unique_ptr<Backend> make_backend(const Kernels& kernels, const BackendOptions& options);

}  // namespace weft::cpu
