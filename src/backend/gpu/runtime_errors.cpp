#include "backend/gpu/runtime_errors.h"

#include "base/error.h"
#include "base/memory.h"

namespace weft::gpu {

void fail_to_find_device(std::string_view reason) { fail("no usable GPU: {}", reason); }

void fail_on_device(std::string_view doing, std::string_view reason) {
  fail("the GPU failed in {}: {}", doing, reason);
}

void fail_to_allocate(std::string_view device, size_t bytes, size_t free_bytes) {
  fail("not enough memory on {}: {} more is needed, and {} is free", device, format_bytes(bytes),
       format_bytes(free_bytes));
}

void fail_for_warp_width(int width) { fail("this build has no kernels for warps of {}", width); }

}  // namespace weft::gpu
