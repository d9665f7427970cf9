#include "model/weight_sources.h"

#include <fmt/format.h>

#include <set>

#include "base/error.h"
#include "base/log.h"
#include "formats/convert.h"

namespace weft {
namespace {

// Rows [first, first + count) of a fused projection.
LinearSource slice(const LinearSource& whole, int first, int count) {
  LinearSource part{whole.matrix};
  const size_t row_bytes = byte_size(part.matrix.type, part.matrix.columns);
  part.matrix.rows = count;
  part.matrix.bytes = part.matrix.bytes.subspan(first * row_bytes, count * row_bytes);
  if (!whole.bias.empty()) part.bias.assign(&whole.bias[first], &whole.bias[first] + count);
  return part;
}

void mark_interleaved(LinearSource& linear, int head_size) {
  linear.matrix.interleaved_head = head_size;
  const std::vector<float> stored = linear.bias;
  for (size_t i = 0; i < stored.size(); ++i) linear.bias[i] = stored[linear.matrix.stored_row(i)];
}

class WeightFinder {
 public:
  WeightFinder(const Checkpoint& checkpoint, std::optional<DType> quantize)
      : checkpoint_(checkpoint),
        spec_(checkpoint.spec()),
        names_(checkpoint.gguf() ? kGgufNames : kHuggingFaceNames),
        quantize_(quantize) {}

  WeightSources find_all() {
    // Tied weights may be stored under either name. Where both are, each is used as it stands.
    const auto own_or_tied = [&](std::string_view own, std::string_view other) {
      return spec_.tied_embeddings && !has(own, "weight") && has(other, "weight") ? other : own;
    };
    WeightSources sources{
        .embedding =
            matrix(own_or_tied(names_.embedding, names_.output), spec_.vocabulary, spec_.hidden),
        .output_norm = vector(names_.output_norm, "weight", spec_.hidden),
        .output =
            linear(own_or_tied(names_.output, names_.embedding), spec_.vocabulary, spec_.hidden),
    };
    for (size_t i = 0; i < spec_.layers.size(); ++i) {
      prefix_ = fmt::format("{}{}.", names_.layer_prefix, i);
      sources.layers.push_back(layer(spec_.layers[i]));
    }
    reject_unused();
    if (!misfit_widths_.empty()) {
      log::warn(
          fmt::format("{} needs widths that are multiples of {}; matrices {} wide are kept "
                      "more precisely",
                      info(*quantize_).name, info(*quantize_).block_elements,
                      fmt::join(misfit_widths_, " or ")));
    }
    return sources;
  }

 private:
  LayerSources layer(const LayerSpec& spec) {
    const Family& family = checkpoint_.family();
    const int head = spec.shape.head_size;
    const int q_rows = spec.shape.heads * head;
    const int kv_rows = spec.shape.kv_heads * head;
    const int inner = spec.feed_forward;
    LayerSources layer{
        .attention_norm = vector(names_.attention_norm, "weight", spec_.hidden),
        .attention_out = linear(names_.attention_out, spec_.hidden, q_rows),
        .feed_forward_norm = vector(names_.feed_forward_norm, "weight", spec_.hidden),
        .down = linear(names_.down, spec_.hidden, inner),
    };
    if (has(names_.qkv, "weight")) {
      const LinearSource qkv = linear(names_.qkv, q_rows + 2 * kv_rows, spec_.hidden);
      layer.q = slice(qkv, 0, q_rows);
      layer.k = slice(qkv, q_rows, kv_rows);
      layer.v = slice(qkv, q_rows + kv_rows, kv_rows);
    } else {
      layer.q = linear(names_.q, q_rows, spec_.hidden);
      layer.k = linear(names_.k, kv_rows, spec_.hidden);
      layer.v = linear(names_.v, kv_rows, spec_.hidden);
    }
    if (family.fused_gate_up) {
      const LinearSource gate_up = linear(names_.gate_up, 2 * inner, spec_.hidden);
      layer.gate = slice(gate_up, 0, inner);
      layer.up = slice(gate_up, inner, inner);
    } else {
      layer.gate = linear(names_.gate, inner, spec_.hidden);
      layer.up = linear(names_.up, inner, spec_.hidden);
    }
    if (family.head_norms) {
      layer.q_norm = vector(names_.q_norm, "weight", head);
      layer.k_norm = vector(names_.k_norm, "weight", head);
    }
    if (family.interleaved_in_gguf && checkpoint_.gguf()) {
      mark_interleaved(layer.q, head);
      mark_interleaved(layer.k, head);
    }
    return layer;
  }

  std::string full_name(std::string_view name, std::string_view part) const {
    return fmt::format("{}{}.{}", prefix_, name, part);
  }

  bool has(std::string_view name, std::string_view part) const {
    return checkpoint_.tensors().contains(full_name(name, part));
  }

  const TensorView& tensor(std::string_view name, std::string_view part,
                           const std::vector<int64_t>& shape) {
    const std::string full = full_name(name, part);
    if (!has(name, part)) fail("{}: tensor '{}' is missing", checkpoint_.path().string(), full);
    const TensorView& view = checkpoint_.tensors().at(full);
    if (view.shape != shape) {
      fail("{}: tensor '{}' has shape [{}], but the model's settings call for [{}]",
           checkpoint_.path().string(), full, fmt::join(view.shape, ", "), fmt::join(shape, ", "));
    }
    used_.insert(full);
    return view;
  }

  std::vector<float> vector(std::string_view name, std::string_view part, int size) {
    const TensorView& view = tensor(name, part, {size});
    std::vector<float> values(size);
    dequantize(view.type, view.bytes.data(), values);
    return values;
  }

  MatrixSource matrix(std::string_view name, int rows, int columns) {
    const TensorView& view = tensor(name, "weight", {rows, columns});
    return {.type = view.type, .rows = rows, .columns = columns, .bytes = view.bytes};
  }

  LinearSource linear(std::string_view name, int rows, int columns) {
    LinearSource source{matrix(name, rows, columns)};
    if (has(name, "bias")) source.bias = vector(name, "bias", rows);
    if (!quantize_) return source;
    if (is_quantized(source.matrix.type)) {
      fail("{} is already quantised; leave out --quantize", checkpoint_.path().string());
    }
    // Four bits in the output matrix cost much accuracy for little memory.
    const DType wanted = prefix_.empty() ? DType::Q8_0 : *quantize_;
    if (columns % info(wanted).block_elements != 0) misfit_widths_.insert(columns);
    for (const DType type : {DType::Q8_0, wanted}) {
      if (columns % info(type).block_elements == 0) source.matrix.keep_as = type;
    }
    return source;
  }

  // A weight that the decoder would pass over means that the model is not what it claims to be.
  void reject_unused() const {
    for (const auto& [name, view] : checkpoint_.tensors()) {
      const bool is_rope_table = name.starts_with("rope_") || name.ends_with(".inv_freq");
      if (used_.contains(name) || is_rope_table) continue;
      fail("{}: tensor '{:.100}' has no place in a {} model of {} layers",
           checkpoint_.path().string(), name, checkpoint_.family().name, spec_.layers.size());
    }
  }

  const Checkpoint& checkpoint_;
  const ModelSpec& spec_;
  const TensorNames& names_;
  std::optional<DType> quantize_;
  std::string prefix_;  // Of the current layer.
  std::set<std::string> used_;
  std::set<int> misfit_widths_;
};

}  // namespace

std::vector<const MatrixSource*> WeightSources::matrices() const {
  std::vector<const MatrixSource*> all{&output.matrix};
  for (const LayerSources& layer : layers) {
    for (const LinearSource* linear : {&layer.q, &layer.k, &layer.v, &layer.attention_out,
                                       &layer.gate, &layer.up, &layer.down}) {
      all.push_back(&linear->matrix);
    }
  }
  return all;
}

WeightSources find_weights(const Checkpoint& checkpoint, std::optional<DType> quantize) {
  return WeightFinder(checkpoint, quantize).find_all();
}

}  // namespace weft
