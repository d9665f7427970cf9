// All that a GPU module exports.

#include "backend/gpu/gpu_backend.h"
#include "weft/error.h"

// The caller owns the result. Throws weft::Error, for one if there is no driver or no GPU.
extern "C" WEFT_API weft::Backend* weft_make_backend(const weft::BackendOptions& options) {
  return weft::gpu::make_backend(weft::gpu::open_device(), options).release();
}

extern "C" WEFT_API const char* weft_module_version() { return WEFT_VERSION; }
