#pragma once

#include "backend/gpu/attention/kernels.h"
#include "backend/gpu/resources.h"

namespace weft::gpu {

// The pages of K and V, and the operations that write and read them.
class Attention {
 public:
  Attention(Device& device, const BackendOptions& options);

  size_t page_bytes(const HeadShape& shape) const;

  void run(const Step& step, const op::RotaryTable& op);
  void run(const Step& step, const op::RotateAndStore& op);
  void run(const Step& step, const op::Attend& op);

 private:
  struct Share;

  Pages pages_of(const Buffer* pool, int layer, const HeadShape& shape) const;
  AttendKernel prefill_kernel(const Share& share, const Pages& pages) const;
  void attend(const AttendKernel& kernel, const Share& share, AttendArguments arguments);

  Device& device_;
  CacheType cache_type_;
  MatrixUnits units_;
  Scratch partials_;
  Scratch counters_;
};

}  // namespace weft::gpu
