#include "backend/gpu/matrix/weight_loader.h"

#include <algorithm>

#include "backend/gpu/matrix/pack.h"
#include "base/arithmetic.h"
#include "base/error.h"
#include "base/files.h"

namespace weft::gpu {
namespace {

constexpr size_t kBatchBytes = 32 << 20;

}  // namespace

WeightLoader::WeightLoader(Device& device, int threads) : device_(device), pool_(threads) {}

PackedWeights WeightLoader::load(std::span<const MatrixSource> sources) {
  const PackedShape shape = packed_shape(sources[0]);
  Memory memory = device_.allocate(sources.size() * shape.bytes());
  std::byte* to = memory.get();
  for (const MatrixSource& source : sources) {
    WEFT_ASSERT(source.keep_as == sources[0].keep_as && source.rows == shape.rows &&
                source.columns == shape.columns);
    upload(source, to);
    to += shape.bytes();
  }
  // Kernels read weights without waiting for what is ahead of them.
  device_.finish();
  return {sources[0].keep_as, shape, static_cast<int>(sources.size()), std::move(memory)};
}

WeightLoader::Batch& WeightLoader::free_batch(size_t bytes) {
  Batch& batch = batches_[batches_sent_++ % batches_.size()];
  if (batch.sent) {
    device_.wait(batch.sent);
  } else {
    batch.sent = device_.make_event();
  }
  if (batch.size < bytes) {
    batch.pinned = device_.allocate_pinned(bytes);
    batch.size = bytes;
  }
  return batch;
}

void WeightLoader::upload(const MatrixSource& source, std::byte* to) {
  const PackedShape shape = packed_shape(source);
  const size_t strip_bytes = shape.strip_bytes();
  const size_t scratch_bytes = pack_scratch_bytes(source);
  std::byte* scratch = scratch_.ensure(scratch_bytes * pool_.size());
  const int batch_strips = static_cast<int>(ceil_div(kBatchBytes, strip_bytes));
  for (int first = 0; first < shape.strips(); first += batch_strips) {
    const int strips = std::min(batch_strips, shape.strips() - first);
    const Batch& batch = free_batch(strips * strip_bytes);
    pool_.for_each(strips, [&](int strip, int thread) {
      pack_strip(source, first + strip, batch.pinned.get() + strip * strip_bytes,
                 scratch + thread * scratch_bytes);
    });
    device_.upload(to + first * strip_bytes, batch.pinned.get(), strips * strip_bytes);
    device_.signal(batch.sent);
  }
  release_mapped_pages(source.bytes);
  if (!source.split_scales.empty()) release_mapped_pages(source.split_scales);
}

}  // namespace weft::gpu
