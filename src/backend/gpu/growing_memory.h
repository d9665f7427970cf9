#pragma once

#include <algorithm>

#include "backend/gpu/device.h"

namespace weft::gpu {

// Memory that is replaced when it is too small. Unlike Scratch it lets go of what it outgrows, so
// it must not grow while a graph is being recorded, and graphs that hold its address must go.
class GrowingMemory {
 public:
  enum class Place { OnDevice, Pinned };

  GrowingMemory(Device& device, Place place) : device_(device), place_(place) {}

  // If it has to grow, it waits for all queued work and loses its contents.
  std::byte* ensure(size_t bytes) {
    if (bytes > size_) {
      const size_t size = std::max(bytes, size_ + size_ / 2);
      device_.finish();
      memory_ = place_ == Place::Pinned ? device_.allocate_pinned(size) : device_.allocate(size);
      size_ = size;
    }
    return data();
  }

  std::byte* data() const { return memory_.get(); }
  size_t size() const { return size_; }

 private:
  Device& device_;
  Place place_;
  Memory memory_{nullptr, nullptr};
  size_t size_ = 0;
};

}  // namespace weft::gpu
