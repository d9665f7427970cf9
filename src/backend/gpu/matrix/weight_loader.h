#pragma once

#include <array>
#include <span>

#include "backend/gpu/device.h"
#include "backend/gpu/matrix/packed_format.h"
#include "backend/weights.h"
#include "base/memory.h"
#include "base/thread_pool.h"

namespace weft::gpu {

// One matrix on the device, or one for each expert, end to end.
struct PackedWeights {
  DType type;
  PackedShape shape;
  int count;
  Memory memory;
};

// Packs matrices on the host's threads, while the last batch is on its way to the device.
class WeightLoader {
 public:
  WeightLoader(Device& device, int threads);

  PackedWeights load(std::span<const MatrixSource> sources);

 private:
  struct Batch {
    Memory pinned{nullptr, nullptr};
    size_t size = 0;
    Handle sent;
  };

  Batch& free_batch(size_t bytes);
  void upload(const MatrixSource& source, std::byte* to);

  Device& device_;
  ThreadPool pool_;
  LazyMemory scratch_;
  std::array<Batch, 2> batches_;
  size_t batches_sent_ = 0;
};

}  // namespace weft::gpu
