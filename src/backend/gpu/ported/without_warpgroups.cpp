// Stands in for Hopper's kernels, whose instructions only NVIDIA has. A ported device never reports
// MatrixUnits::Warpgroup.

#include "backend/gpu/attention/kernels.h"
#include "backend/gpu/matrix/product.h"
#include "backend/gpu/runtime_errors.h"

namespace weft::gpu {

std::optional<AttendKernel> warpgroup_attention(const Pages& /*pages*/) { return {}; }

void multiply_warpgroup(Device& /*device*/, const Product& /*product*/) {
  fail_on_device("a product", "only the CUDA back end has warpgroup kernels");
}

}  // namespace weft::gpu
