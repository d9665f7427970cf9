#pragma once

#include <memory>
#include <vector>

#include "model/spec.h"

namespace weft {

// The buffers of one step, each as wide as the widest row that any layer puts in it. One that no
// layer uses is null.
class Activations {
 public:
  Activations(Backend& backend, const ModelSpec& spec, int rows);

  // For each row, with an estimate of the back end's own scratch space.
  static size_t row_bytes(const ModelSpec& spec);

  Buffer* hidden = nullptr;  // The residual stream.
  Buffer* q = nullptr;       // In a recurrent layer, q, k and v together.
  Buffer* k = nullptr;
  Buffer* v = nullptr;
  Buffer* decay = nullptr;
  Buffer* strength = nullptr;
  Buffer* gate = nullptr;   // Of the mixer's result.
  Buffer* mixed = nullptr;  // That result.
  Buffer* inner = nullptr;
  Buffer* branch = nullptr;  // A block's result, on its way into `hidden`.
  Buffer* router_logits = nullptr;
  Buffer* dense_gate = nullptr;
  Buffer* routed = nullptr;        // The experts' result.
  Buffer* layer_inputs = nullptr;  // [layers][layer_input_width]
  Buffer* projected_inputs = nullptr;

 private:
  std::vector<std::unique_ptr<Buffer>> owned_;
};

}  // namespace weft
