#pragma once

#include <memory>
#include <unordered_map>
#include <vector>

#include "backend/backend.h"

namespace weft::split {

// The CPU's copies of a GPU's buffers. Floats cross only when the other side's turn comes, so a run
// of operations on the CPU waits for the GPU once.
class Mirrors {
 public:
  Mirrors(Backend& gpu, Backend& cpu) : gpu_(gpu), cpu_(cpu) {}

  void add(const Buffer& buffer, size_t bytes);
  void add_constant(const Buffer& buffer, std::span<const float> values);

  // Each returns the CPU's copy. The first two return null for null.
  const Buffer* constant(const Buffer* buffer) const;
  const Buffer* for_reading(const Buffer* buffer, size_t floats);
  Buffer* for_writing(Buffer* buffer, size_t floats, bool accumulate = false);

  // Before the GPU touches any buffer: it gets what the CPU wrote, and the copies go stale.
  void hand_to_gpu();

 private:
  struct Mirror {
    size_t bytes = 0;
    std::unique_ptr<Buffer> copy;  // Made when it is first needed, which for the pool is never.
    size_t fresh = 0;              // The floats at the front of `copy` that are up to date.
    Buffer* behind = nullptr;      // The GPU's buffer, while it lacks them.
  };

  Mirror& use(const Buffer* buffer);
  void send(Mirror& mirror);
  void transfer(Backend& from, const Buffer& source, Backend& to, Buffer& target, size_t floats);

  Backend& gpu_;
  Backend& cpu_;
  std::unordered_map<const Buffer*, Mirror> mirrors_;
  std::vector<Mirror*> in_use_;  // Since the GPU's last turn.
  std::vector<float> staging_;
};

}  // namespace weft::split
