#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "backend/gpu/half.h"

namespace weft::opencl {

enum class Path {
  Dpas,      // Matrix steps run on Intel's matrix units.
  Emulated,  // The same kernels and tiles, with the steps on shuffles. For tests.
  Dot,       // Integer dot products for quantised weights, and steps on shuffles for the rest.
  Plain,     // In f32, with no sub-groups.
};

// What a driver says of a device.
struct DeviceFacts {
  std::string name;
  std::string driver;
  std::string extensions;
  std::vector<size_t> sub_group_sizes;
  bool is_cpu = false;
  bool shares_host_memory = false;
  bool has_fine_grained_svm = false;
  int compute_units = 1;
  size_t max_items = 0;  // In a work-group.
  size_t local_bytes = 0;
  size_t global_bytes = 0;
  size_t largest_allocation = 0;

  bool has(std::string_view extension) const;
};

// All that the text of the programs depends on.
struct Target {
  Path path = Path::Plain;
  int lanes = 1;
  int max_items = 256;
  size_t local_bytes = 32 << 10;
  bool is_cpu = false;
  gpu::Half attention_half = gpu::Half::F16;  // Of queries, weights and a 16-bit cache.

  std::string describe() const;
};

struct Wishes {
  std::optional<Path> path;
  int lanes = 0;
  gpu::Half attention_half = gpu::Half::F16;

  // WEFT_OPENCL_PATH, WEFT_WARP_SIZE and WEFT_OPENCL_HALF.
  static Wishes from_environment();
};

// The fastest path, but for the wishes. Fails with the reason if the device cannot run it.
Target choose_target(const DeviceFacts& facts, const Wishes& wishes);

}  // namespace weft::opencl
