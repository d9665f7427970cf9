#pragma once

#include <cuda_runtime.h>

#include "backend/gpu/device.h"
#include "backend/gpu/launch_shape.h"

namespace weft::gpu {

// Throws Error unless `status` is success.
void check(cudaError_t status, const char* doing);

// Once and for all: a limit that followed each launch could fall below what a graph has recorded.
template <auto Kernel>
void allow_all_shared_memory(const Device& device, const char* name) {
  [[maybe_unused]] static const bool is_allowed = [&] {
    cudaFuncAttributes kernel{};
    check(cudaFuncGetAttributes(&kernel, Kernel), name);
    const auto bytes = static_cast<int>(device.info().shared_bytes - kernel.sharedSizeBytes);
    check(cudaFuncSetAttribute(Kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, bytes), name);
    return true;
  }();
}

// Queues a kernel, which takes one struct. `name` must be a literal. The kernel may start while
// earlier ones still run, so every thread calls `await_inputs` before it touches their memory.
template <auto Kernel, class Arguments>
void launch(Device& device, const char* name, const LaunchShape& shape,
            const Arguments& arguments) {
  if (shape.is_empty()) return;
  if (shape.shared_bytes > 0) allow_all_shared_memory<Kernel>(device, name);
  cudaLaunchAttribute overlap{};
  overlap.id = cudaLaunchAttributeProgrammaticStreamSerialization;
  overlap.val.programmaticStreamSerializationAllowed = 1;
  cudaLaunchConfig_t config{};
  config.gridDim = dim3(shape.blocks, shape.blocks_y, shape.blocks_z);
  config.blockDim = dim3(shape.threads);
  config.dynamicSmemBytes = shape.shared_bytes;
  config.stream = static_cast<cudaStream_t>(device.stream());
  config.attrs = &overlap;
  config.numAttrs = device.info().overlaps_launches ? 1 : 0;
  device.before_launch();
  check(cudaLaunchKernelEx(&config, Kernel, arguments), name);
  device.count_launch(name);
}

}  // namespace weft::gpu
