#include "backend/opencl/devices.h"

#include <algorithm>

#include "backend/gpu/runtime_errors.h"
#include "base/error.h"
#include "base/memory.h"

namespace weft::opencl {
namespace {

DeviceFacts facts_of(cl_platform_id platform, cl_device_id id) {
  const auto size = [&](cl_device_info name) {
    return value_from<size_t>(clGetDeviceInfo, id, name);
  };
  const auto word = [&](cl_device_info name) {
    return value_from<cl_uint>(clGetDeviceInfo, id, name);
  };
  const auto text = [&](cl_device_info name) { return text_from(clGetDeviceInfo, id, name); };
  const bool is_cpu = (size(CL_DEVICE_TYPE) & CL_DEVICE_TYPE_GPU) == 0;
  return {
      .name = text(CL_DEVICE_NAME),
      .driver =
          text_from(clGetPlatformInfo, platform, CL_PLATFORM_NAME) + " " + text(CL_DRIVER_VERSION),
      .extensions = text(CL_DEVICE_EXTENSIONS),
      .sub_group_sizes = list_from<size_t>(clGetDeviceInfo, id, CL_DEVICE_SUB_GROUP_SIZES_INTEL),
      .is_cpu = is_cpu,
      .shares_host_memory = is_cpu || word(CL_DEVICE_HOST_UNIFIED_MEMORY) != 0,
      .has_fine_grained_svm =
          (size(CL_DEVICE_SVM_CAPABILITIES) & CL_DEVICE_SVM_FINE_GRAIN_BUFFER) != 0,
      .compute_units = static_cast<int>(word(CL_DEVICE_MAX_COMPUTE_UNITS)),
      .max_items = size(CL_DEVICE_MAX_WORK_GROUP_SIZE),
      .local_bytes = size(CL_DEVICE_LOCAL_MEM_SIZE),
      .global_bytes = size(CL_DEVICE_GLOBAL_MEM_SIZE),
      .largest_allocation = size(CL_DEVICE_MAX_MEM_ALLOC_SIZE)};
}

// From a clGet...IDs function.
template <class Id>
std::vector<Id> ids_from(auto query, auto... question) {
  cl_uint count = 0;
  if (query(question..., 0, nullptr, &count) != CL_SUCCESS) return {};
  std::vector<Id> ids(count);
  if (count > 0) check(query(question..., count, ids.data(), nullptr), "listing the devices");
  return ids;
}

}  // namespace

std::vector<FoundDevice> find_devices() {
  std::vector<FoundDevice> devices;
  for (cl_platform_id platform : ids_from<cl_platform_id>(clGetPlatformIDs)) {
    for (cl_device_id id : ids_from<cl_device_id>(clGetDeviceIDs, platform, CL_DEVICE_TYPE_ALL)) {
      devices.push_back({platform, id, facts_of(platform, id)});
    }
  }
  // The loader's own order is that of a folder's entries.
  std::ranges::stable_sort(devices, {}, [](const FoundDevice& device) {
    return std::tie(device.facts.is_cpu, device.facts.shares_host_memory, device.facts.driver);
  });
  return devices;
}

FoundDevice choose_device(std::optional<int> index, const Wishes& wishes) {
  const std::vector<FoundDevice> devices = find_devices();
  if (devices.empty()) {
    gpu::fail_to_find_device(
        "OpenCL finds no device; an Intel GPU needs its driver (intel-opencl-icd) and access to "
        "/dev/dri");
  }
  if (index >= std::ssize(devices)) {
    fail("device is {}, but the last OpenCL device is {}; `weft info` lists them", *index,
         devices.size() - 1);
  }
  if (index) return devices[*index];
  std::string reasons;
  for (const FoundDevice& device : devices) {
    try {
      choose_target(device.facts, wishes);
      return device;
    } catch (const Error& error) {
      reasons += (reasons.empty() ? "" : "; ") + std::string(error.what());
    }
  }
  gpu::fail_to_find_device(reasons);
}

std::vector<std::string> describe_devices() {
  std::vector<std::string> lines;
  for (const auto& [platform, id, facts] : find_devices()) {
    std::string path;
    try {
      path = choose_target(facts, Wishes::from_environment()).describe();
    } catch (const Error& error) {
      path = std::string("cannot be used: ") + error.what();
    }
    lines.push_back(fmt::format("--device {}: {} ({}, {}, {}): {}", lines.size(), facts.name,
                                facts.is_cpu ? "not a GPU" : "GPU",
                                format_bytes(facts.global_bytes), facts.driver, path));
  }
  if (lines.empty()) return {"no device"};
  return lines;
}

}  // namespace weft::opencl
