#include <cstdlib>

#include "backend/gpu/device.h"
#include "base/error.h"

namespace weft::gpu {
namespace {

// Empty if it is not set.
std::string_view variable(const char* name) {
  const char* value = std::getenv(name);
  return value ? value : "";
}

std::optional<MatrixUnits> widest_allowed_units() {
  const std::string_view wanted = variable("WEFT_GPU_MATRIX_UNITS");
  if (wanted.empty()) return {};
  for (const MatrixUnits units : {MatrixUnits::None, MatrixUnits::Warp, MatrixUnits::Warpgroup}) {
    if (wanted == name_of(units)) return units;
  }
  fail("WEFT_GPU_MATRIX_UNITS is '{}', but must be none, warp or warpgroup", wanted);
}

bool wants_profile() {
  const std::string_view wanted = variable("WEFT_GPU_PROFILE");
  if (!wanted.empty() && wanted != "0" && wanted != "1") {
    fail("WEFT_GPU_PROFILE is '{}', but must be 0 or 1", wanted);
  }
  return wanted == "1";
}

// 0 if none is asked for, or one that no GPU has.
int wanted_warp_width() {
  for (const int width : {16, 32, 64}) {
    if (variable("WEFT_WARP_SIZE") == std::to_string(width)) return width;
  }
  return 0;
}

void check_warp_width(const DeviceInfo& info) {
  const std::string_view wanted = variable("WEFT_WARP_SIZE");
  if (wanted.empty() || wanted == std::to_string(info.warp_width)) return;
  fail("WEFT_WARP_SIZE is '{}', but {} cannot run that; unset it for warps of {}", wanted,
       info.name, info.warp_width);
}

}  // namespace

std::string_view name_of(MatrixUnits units) {
  if (units == MatrixUnits::None) return "none";
  return units == MatrixUnits::Warp ? "warp" : "warpgroup";
}

std::shared_ptr<Device> open_device() {
  const bool profiles = wants_profile();
  auto device = std::make_shared<Device>(widest_allowed_units(), wanted_warp_width());
  check_warp_width(device->info());
  if (profiles) device->start_profile();
  return device;
}

}  // namespace weft::gpu
