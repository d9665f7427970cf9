#pragma once

#include <cstddef>

namespace weft::gpu {

// Blocks are one-dimensional, and a whole number of warps at any width.
struct LaunchShape {
  int blocks = 1;
  int blocks_y = 1;
  int blocks_z = 1;
  int threads = 256;
  size_t shared_bytes = 0;  // For `dynamic_shared`.

  bool is_empty() const { return blocks == 0 || blocks_y == 0 || blocks_z == 0; }
};

}  // namespace weft::gpu
