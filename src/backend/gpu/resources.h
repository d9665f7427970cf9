#pragma once

#include "backend/backend.h"
#include "backend/gpu/device.h"
#include "backend/gpu/step_view.h"

// What the operations share on a GPU.
namespace weft::gpu {

struct GpuBuffer : Buffer {
  explicit GpuBuffer(Memory owned) : memory(std::move(owned)) {}

  Memory memory;
};

inline std::byte* bytes_of(const Buffer* buffer) {
  return buffer ? static_cast<const GpuBuffer*>(buffer)->memory.get() : nullptr;
}

inline float* floats_of(const Buffer* buffer) { return reinterpret_cast<float*>(bytes_of(buffer)); }

// The step being queued. If input.graph is set, its launches will be replayed for other steps, so
// their shapes and arguments may depend on the numbers of rows, sequences and outputs, but not on
// tokens, positions or pages. Every sequence of such a step has the same number of rows.
struct Step {
  StepInput input;
  StepView view;
};

}  // namespace weft::gpu
