#pragma once

#include "backend/gpu/gpu_backend.h"
#include "unit/backend/conformance.h"

namespace weft {

// Named like "warpgroup32" or "plain64". Each back end gets a new device, which must be as asked.
inline BackendCase gpu_case(gpu::MatrixUnits units, int warp_width,
                            const std::function<std::shared_ptr<gpu::Device>()>& make_device) {
  const auto open = [=](const BackendOptions& options) {
    const std::shared_ptr<gpu::Device> device = make_device();
    EXPECT_EQ(device->info().matrix_units, units);
    EXPECT_EQ(device->info().warp_width, warp_width);
    return OpenBackend{gpu::make_backend(device, options), device};
  };
  const std::string_view kernels = units == gpu::MatrixUnits::None ? "plain" : name_of(units);
  return {.name = std::string(kernels) + std::to_string(warp_width),
          .open = open,
          .is_gpu = true,
          .warp_width = warp_width,
          .matrix_units = units};
}

}  // namespace weft
