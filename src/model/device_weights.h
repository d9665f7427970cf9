#pragma once

#include <array>
#include <memory>
#include <vector>

#include "model/weight_sources.h"

namespace weft {

// One layer's weights on a back end. A part that the layer lacks is null, which operations take as
// "leave it out".
struct LayerWeights {
  struct Slot {
    const Matrix* matrix = nullptr;
    const Stack* stack = nullptr;
    const Buffer* floats = nullptr;  // A vector, or the bias of the above.
  };

  const Slot& slot(Part part) const { return slots[static_cast<int>(part)]; }
  bool has(Part part) const { return slot(part).matrix || slot(part).stack || slot(part).floats; }
  const Buffer* floats(Part part) const { return slot(part).floats; }
  Norm norm(Part part) const { return {slot(part).floats, norm_epsilon}; }
  Linear linear(Part part) const { return {slot(part).matrix, slot(part).floats}; }
  StackedLinear stack(Part part) const { return {slot(part).stack, slot(part).floats}; }

  std::array<Slot, kPartCount> slots;
  float norm_epsilon = 0;
  float output_scale = 1;
  bool tiled_heads = false;
};

// A model's weights on a back end, which must outlive them.
class DeviceWeights {
 public:
  DeviceWeights(Backend& backend, const ModelSpec& spec, const WeightSources& sources, bool repack);

  const Embedding* embedding = nullptr;
  const Embedding* layer_input_embedding = nullptr;
  Linear layer_input_projection;
  const Buffer* layer_input_norm = nullptr;
  std::vector<LayerWeights> layers;
  Norm output_norm;
  Linear output;

 private:
  std::vector<std::unique_ptr<Resource>> resources_;
};

}  // namespace weft
