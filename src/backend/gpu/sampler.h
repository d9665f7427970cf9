#pragma once

#include <array>
#include <span>
#include <vector>

#include "backend/gpu/growing_memory.h"
#include "backend/gpu/resources.h"
#include "backend/gpu/sampling/views.h"

namespace weft::gpu {

// Chooses tokens on the device. Its launches depend only on the numbers of rows and logits: all
// else reaches the kernels as data. Two steps may be outstanding, each on its own side.
class Sampler {
 public:
  explicit Sampler(Device& device);

  // Returns whether `chosen` has moved. It keeps its contents.
  bool make_room(size_t outputs);
  // On the device: the ids that the last step chose.
  const int* chosen() const { return reinterpret_cast<const int*>(chosen_.get()); }

  // Until `prepare`, the side's step chooses nothing.
  void clear(int side) { sides_[side].views.clear(); }
  // Fills in `views`, and queues the upload of edits and masks. Not while a graph is recorded.
  void prepare(const op::Sample& op, int side, std::span<SampleView> views);
  // `views` are on the device.
  void run(const op::Sample& op, const SampleView* views);
  // Once the side's step has ended.
  std::span<const Token> collect(int side);

 private:
  struct Side {
    explicit Side(Device& device) : pinned(device, GrowingMemory::Place::Pinned) {}

    GrowingMemory pinned;  // Edits and masks, and then the results.
    std::vector<SampleView> views;
    std::vector<Token> tokens;  // Never shrinks, so that their lists keep their room.
  };

  Device& device_;
  std::array<Side, 2> sides_;
  GrowingMemory changes_;  // Edits and masks, and then the logits after them.
  Scratch stretches_;
  Memory chosen_{nullptr, nullptr};
  size_t chosen_capacity_ = 0;
};

}  // namespace weft::gpu
