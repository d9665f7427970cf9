#pragma once

#include "backend/opencl/api.h"
#include "backend/opencl/target.h"

namespace weft::opencl {

struct FoundDevice {
  cl_platform_id platform;
  cl_device_id id;
  DeviceFacts facts;
};

// Those of every driver: GPUs with memory of their own, then other GPUs, then the rest.
std::vector<FoundDevice> find_devices();

// The one with that index, or else the first that can be used.
FoundDevice choose_device(std::optional<int> index, const Wishes& wishes);

// A line for each, with the path that it would take.
std::vector<std::string> describe_devices();

}  // namespace weft::opencl
