#include "backend/backend.h"

#include "backend/cpu/cpu_backend.h"
#include "base/error.h"

namespace weft {

std::unique_ptr<Backend> make_backend(const BackendOptions& options) {
  if (options.name != "auto" && options.name != "cpu") {
    fail("unknown back end '{}'; this build has: auto, cpu", options.name);
  }
  return cpu::make_backend(cpu::choose_kernels(), options);
}

}  // namespace weft
