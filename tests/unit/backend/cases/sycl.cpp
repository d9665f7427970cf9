#include "unit/backend/cases/gpu_case.h"

namespace weft {
namespace {

BackendCase sycl_case(gpu::MatrixUnits units, int warp_width) {
  BackendCase result =
      gpu_case(units, warp_width, [=] { return std::make_shared<gpu::Device>(units, warp_width); });
  result.is_emulated = true;
  return result;
}

}  // namespace

// For SYCL's CPU device, which has every width.
std::vector<BackendCase> backend_cases() {
  using enum gpu::MatrixUnits;
  return {sycl_case(Warp, 32), sycl_case(None, 32), sycl_case(None, 16), sycl_case(None, 64)};
}

}  // namespace weft
