#include "model/activations.h"

#include <algorithm>
#include <vector>

namespace weft {
namespace {

struct BufferWidth {
  Buffer* Activations::* buffer;
  int width;
};

std::vector<BufferWidth> buffer_widths(const ModelSpec& spec) {
  std::vector<BufferWidth> widths;
  const auto need = [&](Buffer* Activations::* buffer, int width) {
    const auto found = std::ranges::find(widths, buffer, &BufferWidth::buffer);
    if (found != widths.end()) {
      found->width = std::max(found->width, width);
    } else if (width > 0) {
      widths.push_back({buffer, width});
    }
  };
  const int layer_inputs = spec.layer_input_width * static_cast<int>(spec.layers.size());
  need(&Activations::hidden, spec.hidden);
  need(&Activations::branch, spec.hidden);
  need(&Activations::layer_inputs, layer_inputs);
  need(&Activations::projected_inputs, layer_inputs);
  for (const LayerSpec& layer : spec.layers) {
    if (const auto& shape = layer.recurrent) {
      const int values = shape->value_heads * shape->value_size;
      need(&Activations::q, 2 * shape->key_heads * shape->key_size + values);
      need(&Activations::decay, shape->value_heads);
      need(&Activations::strength, shape->value_heads);
      need(&Activations::gate, values);
      need(&Activations::mixed, values);
    } else {
      const int queries = layer.shape.heads * layer.shape.head_size;
      need(&Activations::q, queries);
      need(&Activations::k, layer.shape.kv_heads * layer.shape.head_size);
      need(&Activations::v, layer.shape.kv_heads * layer.shape.head_size);
      need(&Activations::gate, layer.gated_attention ? queries : 0);
      need(&Activations::mixed, queries);
    }
    need(&Activations::inner, std::max(layer.feed_forward, spec.layer_input_width));
    if (layer.experts) need(&Activations::router_logits, layer.experts->count);
    if (layer.experts && layer.feed_forward > 0) {
      need(&Activations::dense_gate, 1);
      need(&Activations::routed, spec.hidden);
    }
  }
  return widths;
}

}  // namespace

Activations::Activations(Backend& backend, const ModelSpec& spec, int rows) {
  for (const auto& [buffer, width] : buffer_widths(spec)) {
    this->*buffer = owned_.emplace_back(backend.allocate(sizeof(float) * rows * width)).get();
  }
}

size_t Activations::row_bytes(const ModelSpec& spec) {
  size_t total = 0;
  size_t widest = 0;
  for (const auto& [buffer, width] : buffer_widths(spec)) {
    total += width;
    widest = std::max<size_t>(widest, width);
  }
  size_t experts = 0;
  for (const LayerSpec& layer : spec.layers) {
    if (!layer.experts) continue;
    const size_t in_and_out = 2 * (spec.hidden + layer.experts->width);
    experts = std::max(experts, in_and_out * layer.experts->chosen);
  }
  // A back end copies a product's input into the form that its kernels take.
  return sizeof(float) * (total + widest + experts);
}

}  // namespace weft
