#pragma once

#include "backend/gpu/device.h"
#include "backend/gpu/launch_shape.h"
#include "emulator/builtins.h"

// The emulator's twin of src/backend/gpu/cuda/launch.cuh.
namespace weft::gpu {

template <auto Kernel, class Arguments>
void launch(Device& device, const char* name, const LaunchShape& shape,
            const Arguments& arguments) {
  static_assert(std::is_trivially_copyable_v<Arguments> && sizeof(Arguments) <= 4096);
  if (shape.is_empty()) return;
  device.before_launch();
  emulator::enqueue(device, name, shape, [arguments] { Kernel(arguments); });
  device.count_launch(name);
}

}  // namespace weft::gpu
