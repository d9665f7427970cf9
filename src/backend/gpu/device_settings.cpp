#include "backend/gpu/device.h"
#include "base/error.h"
#include "base/host.h"

namespace weft::gpu {
namespace {

std::optional<MatrixUnits> widest_allowed_units() {
  const std::string_view wanted = environment_variable("WEFT_GPU_MATRIX_UNITS");
  if (wanted.empty()) return {};
  for (const MatrixUnits units : {MatrixUnits::None, MatrixUnits::Warp, MatrixUnits::Warpgroup}) {
    if (wanted == name_of(units)) return units;
  }
  fail("WEFT_GPU_MATRIX_UNITS is '{}', but must be none, warp or warpgroup", wanted);
}

// 0 if none is asked for, or one that no GPU has.
int wanted_warp_width() {
  for (const int width : {16, 32, 64}) {
    if (environment_variable("WEFT_WARP_SIZE") == std::to_string(width)) return width;
  }
  return 0;
}

void check_warp_width(const DeviceInfo& info) {
  const std::string_view wanted = environment_variable("WEFT_WARP_SIZE");
  if (wanted.empty() || wanted == std::to_string(info.warp_width)) return;
  fail("WEFT_WARP_SIZE is '{}', but {} cannot run that; unset it for warps of {}", wanted,
       info.name, info.warp_width);
}

}  // namespace

std::shared_ptr<Device> open_device() {
  const bool profiles = wants_profile();
  auto device = std::make_shared<Device>(widest_allowed_units(), wanted_warp_width());
  check_warp_width(device->info());
  if (profiles) device->start_profile();
  return device;
}

}  // namespace weft::gpu
