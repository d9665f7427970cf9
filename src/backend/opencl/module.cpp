// All that the OpenCL module exports. backend/modules.h describes them.

#include "backend/gpu/gpu_backend.h"
#include "backend/opencl/queue.h"
#include "weft/error.h"

extern "C" WEFT_API weft::Backend* weft_make_backend(const weft::BackendOptions& options) {
  const bool profiles = weft::gpu::wants_profile();
  const auto device =
      weft::opencl::open_device(options.device, weft::opencl::Wishes::from_environment());
  if (profiles) device->start_profile();
  return weft::gpu::make_backend(device, options).release();
}

extern "C" WEFT_API void weft_describe_devices(std::vector<std::string>& lines) {
  lines = weft::opencl::describe_devices();
}

extern "C" WEFT_API const char* weft_module_version() { return WEFT_VERSION; }
