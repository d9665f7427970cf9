#include "backend/backend.h"

#include "backend/cpu/cpu_backend.h"
#include "backend/modules.h"
#include "base/error.h"

namespace weft {

std::unique_ptr<Backend> make_backend(const BackendOptions& options) {
  if (options.device && options.name != "opencl") {
    fail(
        "device is {}, but only --backend opencl takes it; choose an NVIDIA or AMD GPU with "
        "CUDA_VISIBLE_DEVICES or HIP_VISIBLE_DEVICES",
        *options.device);
  }
  if (options.name == "auto") {
    if (std::unique_ptr<Backend> gpu = Modules().open_any_gpu(options)) return gpu;
  } else if (options.name != "cpu") {
    return Modules().open(options.name, options);
  }
  return cpu::make_backend(cpu::choose_kernels(), options);
}

}  // namespace weft
