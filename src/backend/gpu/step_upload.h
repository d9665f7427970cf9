#pragma once

#include <array>
#include <span>

#include "backend/gpu/growing_memory.h"
#include "backend/gpu/sampling/views.h"
#include "backend/gpu/step_view.h"
#include "backend/step.h"

namespace weft::gpu {

// Lays a step out in pinned memory, and sends it to the same offsets on the device:
//
//     SampleViews | SequenceViews | tokens | positions | row_sequences | output_rows | tables
//
// Only the last part's length can differ between two steps with one graph key, so they have the
// same StepView. The host fills one of two sides while the other may still be on its way.
class StepUpload {
 public:
  explicit StepUpload(Device& device);

  // Returns whether the device's copy has moved.
  bool make_room(const StepInput& input);
  StepView pack(const StepInput& input, int side);

  // One for each output of the packed step, for the caller to fill in.
  std::span<SampleView> samples() const { return samples_; }
  const SampleView* samples_on_device() const;

  void send_all() { send(0, packed_bytes_); }
  void send_all_but_samples() { send(samples_.size_bytes(), packed_bytes_); }
  void send_samples() { send(0, samples_.size_bytes()); }

 private:
  void send(size_t first, size_t end);

  Device& device_;
  GrowingMemory on_device_;
  std::array<GrowingMemory, 2> pinned_;
  std::byte* packed_ = nullptr;
  size_t packed_bytes_ = 0;
  std::span<SampleView> samples_;
};

}  // namespace weft::gpu
