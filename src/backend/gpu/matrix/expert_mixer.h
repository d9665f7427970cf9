#pragma once

#include "backend/backend.h"
#include "backend/gpu/matrix/multiplier.h"

namespace weft::gpu {

struct GpuStack : Stack {
  explicit GpuStack(PackedWeights loaded) : weights(std::move(loaded)) {}

  PackedWeights weights;
};

// A mixture of experts, as grouped products. The host never learns the routing, so launches are
// sized for the worst one.
class ExpertMixer {
 public:
  ExpertMixer(Device& device, Multiplier& multiplier);

  void run(const op::MixExperts& op);

 private:
  int group_tokens(const op::MixExperts& op) const;

  Device& device_;
  Multiplier& multiplier_;
  Scratch choices_;
  Scratch weights_;
  Scratch slots_;
  Scratch groups_;
  Scratch inner_;
  Scratch results_;
};

}  // namespace weft::gpu
