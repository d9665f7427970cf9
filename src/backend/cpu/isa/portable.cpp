#include "backend/cpu/isa/portable.h"

#include "backend/cpu/kernels/make_kernels.h"

namespace weft::cpu {

const Kernels& portable_kernels() {
  static constexpr Kernels kKernels = make_kernels<Portable<4>>("portable");
  return kKernels;
}

}  // namespace weft::cpu
