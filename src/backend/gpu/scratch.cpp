#include <algorithm>

#include "backend/gpu/device.h"

namespace weft::gpu {

std::byte* Scratch::ensure_bytes(size_t bytes) {
  if (blocks_.empty() || bytes > size_) {
    const size_t size = std::max({bytes, 2 * size_, size_t{256}});
    blocks_.push_back(device_.allocate_zeroed(size));
    size_ = size;
  }
  return blocks_.back().get();
}

}  // namespace weft::gpu
