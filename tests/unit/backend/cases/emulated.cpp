#include "emulator/emulator.h"
#include "unit/backend/cases/gpu_case.h"

namespace weft {
namespace {

BackendCase emulated_case(gpu::MatrixUnits units, int warp_width) {
  BackendCase result = gpu_case(units, warp_width, [=] {
    return gpu::emulator::make_device(gpu::emulator::describe_device(warp_width, units));
  });
  result.is_emulated = true;
  return result;
}

}  // namespace

std::vector<BackendCase> backend_cases() {
  using enum gpu::MatrixUnits;
  return {emulated_case(Warpgroup, 32), emulated_case(Warp, 32), emulated_case(None, 32)};
}

}  // namespace weft
