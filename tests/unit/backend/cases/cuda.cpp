#include "unit/backend/cases/gpu_case.h"
#include "weft/error.h"

namespace weft {
namespace {

TEST(RanNatively, OnAGpu) {
  try {
    const gpu::Device device;
  } catch (const Error& error) {
    GTEST_SKIP() << "the CUDA kernels were compiled but not run: " << error.what();
  }
}

}  // namespace

GTEST_ALLOW_UNINSTANTIATED_PARAMETERIZED_TEST(Conformance);

std::vector<BackendCase> backend_cases() {
  gpu::DeviceInfo info;
  try {
    info = gpu::Device().info();
  } catch (const Error&) {
    return {};
  }
  using enum gpu::MatrixUnits;
  std::vector<BackendCase> cases;
  for (const gpu::MatrixUnits units : {Warpgroup, Warp, None}) {
    if (units > info.matrix_units) continue;
    cases.push_back(
        gpu_case(units, info.warp_width, [=] { return std::make_shared<gpu::Device>(units); }));
  }
  return cases;
}

}  // namespace weft
