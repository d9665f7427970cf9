#include "model/device_weights.h"

namespace weft {

DeviceWeights::DeviceWeights(Backend& backend, const ModelSpec& spec, const WeightSources& sources,
                             bool repack) {
  const auto own = [&](auto resource) {
    auto* pointer = resource.get();
    resources_.push_back(std::move(resource));
    return pointer;
  };
  const auto floats = [&](const std::vector<float>& values) {
    return values.empty() ? nullptr : own(backend.load_floats(values));
  };
  const auto linear = [&](const LinearSource& source) {
    return Linear{own(backend.load_matrix(source.matrix, repack)), floats(source.bias)};
  };

  embedding = own(backend.load_embedding(sources.embedding, repack));
  if (sources.layer_inputs) {
    layer_input_embedding = own(backend.load_embedding(sources.layer_inputs->embedding, repack));
    layer_input_projection = linear(sources.layer_inputs->projection);
    layer_input_norm = floats(sources.layer_inputs->norm);
  }
  for (const LayerSources& source : sources.layers) {
    LayerWeights layer{.norm_epsilon = spec.norm_epsilon,
                       .output_scale = source.output_scale,
                       .tiled_heads = source.tiled_heads};
    for (const auto& [part, values] : source.vectors) {
      layer.slots[static_cast<int>(part)] = {.floats = floats(values)};
    }
    for (const auto& [part, weights] : source.linears) {
      const auto [matrix, bias] = linear(weights);
      layer.slots[static_cast<int>(part)] = {.matrix = matrix, .floats = bias};
    }
    for (const auto& [part, weights] : source.stacks) {
      layer.slots[static_cast<int>(part)] = {
          .stack = own(backend.load_stack(weights.matrices, repack)),
          .floats = floats(weights.bias)};
    }
    layers.push_back(layer);
  }
  output_norm = {floats(sources.output_norm), spec.norm_epsilon};
  output = linear(sources.output);
}

}  // namespace weft
