#pragma once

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
  Device& device_;
};

}  // namespace weft::gpu
