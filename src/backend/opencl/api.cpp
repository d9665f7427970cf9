#include "backend/opencl/api.h"

#include "backend/gpu/runtime_errors.h"
#include "base/error.h"

namespace weft::opencl {
namespace {

// Those that are not our own fault.
std::string_view meaning_of(cl_int status) {
  switch (status) {
    case CL_DEVICE_NOT_AVAILABLE: return ", the device is not available";
    case CL_COMPILER_NOT_AVAILABLE: return ", the driver has no compiler";
    case CL_MEM_OBJECT_ALLOCATION_FAILURE: return ", out of device memory";
    case CL_OUT_OF_RESOURCES: return ", out of resources, or a kernel faulted";
    case CL_OUT_OF_HOST_MEMORY: return ", out of host memory";
    case CL_INVALID_WORK_GROUP_SIZE: return ", the work-group is too large for the kernel";
    default: return "";
  }
}

}  // namespace

void check(cl_int status, std::string_view doing) {
  if (status == CL_SUCCESS) return;
  gpu::fail_on_device(doing, fmt::format("OpenCL error {}{}", status, meaning_of(status)));
}

void* extension_address(cl_platform_id platform, const char* name) {
  void* address = clGetExtensionFunctionAddressForPlatform(platform, name);
  if (!address) fail("the OpenCL driver names an extension, but lacks its {}", name);
  return address;
}

}  // namespace weft::opencl
