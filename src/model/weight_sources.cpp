#include "model/weight_sources.h"

#include <fmt/format.h>

#include <cmath>
#include <set>

#include "base/error.h"
#include "base/log.h"
#include "model/tensor_reader.h"

namespace weft {
namespace {

// `rows` of a fused matrix's rows.
MatrixSource cut(MatrixSource matrix, int rows, RowRuns runs) {
  if (runs.length == runs.period && matrix.has_whole_rows()) {
    const size_t row_bytes = byte_size(matrix.type, matrix.columns);
    matrix.bytes = matrix.bytes.subspan(runs.first * row_bytes, rows * row_bytes);
  } else {
    matrix.runs = runs;
  }
  matrix.rows = rows;
  return matrix;
}

// The same of each bias in `biases`, which are `whole_rows` long.
std::vector<float> cut(const std::vector<float>& biases, int whole_rows, int rows, RowRuns runs) {
  const MatrixSource order{.runs = runs};
  std::vector<float> part;
  for (size_t first = 0; first < biases.size(); first += whole_rows) {
    for (int row = 0; row < rows; ++row) part.push_back(biases[first + order.stored_row(row)]);
  }
  return part;
}

LinearSource cut(const LinearSource& whole, int rows, RowRuns runs) {
  return {cut(whole.matrix, rows, runs), cut(whole.bias, whole.matrix.rows, rows, runs)};
}

StackSource cut(const StackSource& whole, int rows, RowRuns runs) {
  StackSource part{.bias = cut(whole.bias, whole.matrices[0].rows, rows, runs)};
  for (const MatrixSource& matrix : whole.matrices)
    part.matrices.push_back(cut(matrix, rows, runs));
  return part;
}

void mark_interleaved(LinearSource& linear, int head_size) {
  linear.matrix.interleaved_head = head_size;
  const std::vector<float> stored = linear.bias;
  for (size_t i = 0; i < stored.size(); ++i) linear.bias[i] = stored[linear.matrix.stored_row(i)];
}

class WeightFinder {
 public:
  explicit WeightFinder(const Checkpoint& checkpoint)
      : tensors_(checkpoint),
        spec_(checkpoint.spec()),
        design_(checkpoint.family().design),
        is_gguf_(checkpoint.gguf() != nullptr) {}

  WeightSources find_all() {
    WeightSources sources;
    sources.embedding = tensors_.embedding();
    sources.output_norm = norm(Part::OutputNorm, spec_.hidden);
    sources.output = tensors_.output();
    if (spec_.layer_input_width > 0) sources.layer_inputs = layer_inputs();
    for (int index = 0; index < std::ssize(spec_.layers); ++index) {
      tensors_.enter_layer(index);
      find_layer(spec_.layers[index]);
      sources.layers.push_back(std::exchange(layer_, {}));
    }
    tensors_.reject_unread();
    return sources;
  }

 private:
  std::vector<float> norm(Part part, int size) {
    std::vector<float> weights = tensors_.floats(part, {size});
    if (design_.norms_less_one && !is_gguf_) {
      for (float& weight : weights) weight += 1;
    }
    return weights;
  }

  void add_norm(Part part, int size) { layer_.vectors[part] = norm(part, size); }
  std::vector<float>& add_floats(Part part, const std::vector<int64_t>& shape) {
    return layer_.vectors[part] = tensors_.floats(part, shape);
  }
  void add_linear(Part part, int rows, int columns) {
    layer_.linears[part] = tensors_.linear(part, rows, columns);
  }

  LayerInputSources layer_inputs() {
    const int width = spec_.layer_input_width * static_cast<int>(spec_.layers.size());
    LayerInputSources inputs;
    inputs.embedding =
        tensors_.matrix(Part::LayerInputEmbedding, spec_.layer_input_vocabulary, width);
    inputs.projection = tensors_.linear(Part::LayerInputProjection, width, spec_.hidden);
    inputs.norm = norm(Part::LayerInputNorm, spec_.layer_input_width);
    return inputs;
  }

  void find_layer(const LayerSpec& layer) {
    add_norm(Part::MixerNorm, spec_.hidden);
    if (layer.recurrent) {
      find_recurrent(*layer.recurrent);
    } else {
      find_attention(layer);
    }
    add_norm(Part::FeedForwardNorm, spec_.hidden);
    if (layer.feed_forward > 0) find_dense(layer.feed_forward);
    if (layer.experts) find_experts(*layer.experts);
    if (design_.post_norms) {
      add_norm(Part::PostMixerNorm, spec_.hidden);
      add_norm(Part::PostFeedForwardNorm, spec_.hidden);
    }
    if (spec_.layer_input_width > 0) {
      add_linear(Part::LayerInputGate, spec_.layer_input_width, spec_.hidden);
      add_linear(Part::LayerInputOut, spec_.hidden, spec_.layer_input_width);
      add_norm(Part::PostLayerInputNorm, spec_.hidden);
    }
    if (tensors_.has(Part::OutputScale)) {
      layer_.output_scale = tensors_.floats(Part::OutputScale, {1})[0];
    }
  }

  void find_attention(const LayerSpec& layer) {
    const int head = layer.shape.head_size;
    const int width = layer.shape.heads * head;
    find_qkv(layer, layer.gated_attention ? 2 * width : width);
    add_linear(Part::MixerOut, spec_.hidden, width);
    if (layer.gated_attention) {
      const LinearSource both = layer_.linears.at(Part::Query);
      layer_.linears[Part::Query] = cut(both, width, {0, head, 2 * head});
      layer_.linears[Part::MixerGate] = cut(both, width, {head, head, 2 * head});
    }
    if (design_.gguf.interleaved_heads && is_gguf_) {
      mark_interleaved(layer_.linears.at(Part::Query), head);
      mark_interleaved(layer_.linears.at(Part::Key), head);
    }
    if (design_.sinks) add_floats(Part::Sinks, {layer.shape.heads});
    if (design_.head_norms) add_norm(Part::QueryNorm, head);
    if (layer.kv_source) {
      // Published files have these too.
      for (const Part part : {Part::Key, Part::Value, Part::KeyNorm}) tensors_.skip(part);
      return;
    }
    if (design_.head_norms) add_norm(Part::KeyNorm, head);
    if (design_.value_norm) layer_.vectors[Part::ValueNorm].assign(head, 1);
  }

  void find_qkv(const LayerSpec& layer, int query_rows) {
    const int kv_rows = layer.shape.kv_heads * layer.shape.head_size;
    std::optional<LinearSource> fused;
    if (tensors_.has(Part::FusedQkv)) {
      fused = tensors_.linear(Part::FusedQkv, query_rows + 2 * kv_rows, spec_.hidden);
    }
    const auto add = [&](Part part, int first, int rows) {
      layer_.linears[part] =
          fused ? cut(*fused, rows, {first}) : tensors_.linear(part, rows, spec_.hidden);
    };
    add(Part::Query, 0, query_rows);
    if (layer.kv_source) return;
    add(Part::Key, query_rows, kv_rows);
    if (!layer.keys_as_values) add(Part::Value, query_rows + kv_rows, kv_rows);
  }

  void find_recurrent(const RecurrentShape& shape) {
    const int values = shape.value_heads * shape.value_size;
    const int channels = 2 * shape.key_heads * shape.key_size + values;
    add_linear(Part::RecurrentQkv, channels, spec_.hidden);
    add_linear(Part::MixerGate, values, spec_.hidden);
    add_linear(Part::Decay, shape.value_heads, spec_.hidden);
    add_linear(Part::Strength, shape.value_heads, spec_.hidden);
    layer_.linears[Part::MixerOut] = tensors_.linear(Part::RecurrentOut, spec_.hidden, values);
    add_floats(Part::Convolution, {channels, shape.taps});
    add_floats(Part::DecayBias, {shape.value_heads});
    add_floats(Part::RecurrentNorm, {shape.value_size});  // This one is never stored less 1.
    for (float& rate : add_floats(Part::DecayRates, {shape.value_heads})) {
      if (!is_gguf_) rate = -std::exp(rate);
    }
    layer_.tiled_heads = is_gguf_;
  }

  void find_dense(int width) {
    if (design_.fused_gate_up) {
      const LinearSource both = tensors_.linear(Part::FusedGateUp, 2 * width, spec_.hidden);
      layer_.linears[Part::Gate] = cut(both, width, {0});
      layer_.linears[Part::Up] = cut(both, width, {width});
    } else {
      add_linear(Part::Gate, width, spec_.hidden);
      add_linear(Part::Up, width, spec_.hidden);
    }
    add_linear(Part::Down, spec_.hidden, width);
  }

  void find_experts(const ExpertSpec& experts) {
    const int width = experts.width;
    const auto stack = [&](Part part, int rows, int columns) {
      return tensors_.stack(part, experts.count, rows, columns);
    };
    add_linear(Part::Router, experts.count, spec_.hidden);
    const bool take_turns = design_.interleaved_experts && !is_gguf_;
    if (take_turns || tensors_.has(Part::FusedExpertGateUp)) {
      const StackSource both = stack(Part::FusedExpertGateUp, 2 * width, spec_.hidden);
      layer_.stacks[Part::ExpertGate] =
          cut(both, width, take_turns ? RowRuns{0, 1, 2} : RowRuns{0});
      layer_.stacks[Part::ExpertUp] =
          cut(both, width, take_turns ? RowRuns{1, 1, 2} : RowRuns{width});
    } else {
      layer_.stacks[Part::ExpertGate] = stack(Part::ExpertGate, width, spec_.hidden);
      layer_.stacks[Part::ExpertUp] = stack(Part::ExpertUp, width, spec_.hidden);
    }
    layer_.stacks[Part::ExpertDown] = stack(Part::ExpertDown, spec_.hidden, width);

    if (design_.experts == Experts::BesideGatedBlock) add_linear(Part::DenseGate, 1, spec_.hidden);
    if (design_.experts != Experts::BesideNormedBlock) return;
    for (const Part part : {Part::ExpertsNorm, Part::PostExpertsNorm, Part::PostDenseNorm}) {
      add_norm(part, spec_.hidden);
    }
    add_floats(Part::ExpertScales, {experts.count});
    for (float& weight : add_floats(Part::RouterNorm, {spec_.hidden})) {
      weight /= std::sqrt(static_cast<float>(spec_.hidden));
    }
  }

  TensorReader tensors_;
  const ModelSpec& spec_;
  const Design& design_;
  bool is_gguf_;
  LayerSources layer_;  // The one being found.
};

// These are small, and an error in them changes a choice or builds up from token to token.
bool steers(Part part) {
  return part == Part::Router || part == Part::DenseGate || part == Part::Decay ||
         part == Part::Strength;
}

void plan_quantizing(const Checkpoint& checkpoint, DType type, WeightSources& sources) {
  std::set<int> misfit_widths;
  const auto keep_as = [&](DType wanted, MatrixSource& matrix) {
    if (!matrix.split_scales.empty()) return;  // The rest of such a model is float.
    if (is_quantized(matrix.type)) {
      fail("{} is already quantised; leave out --quantize", checkpoint.path().string());
    }
    if (matrix.columns % info(wanted).block_elements != 0) misfit_widths.insert(matrix.columns);
    for (const DType choice : {DType::Q8_0, wanted}) {
      if (matrix.columns % info(choice).block_elements == 0) matrix.keep_as = choice;
    }
  };
  // Four bits in the output matrix cost much accuracy for little memory.
  keep_as(DType::Q8_0, sources.output.matrix);
  if (sources.layer_inputs) keep_as(DType::Q8_0, sources.layer_inputs->projection.matrix);
  for (LayerSources& layer : sources.layers) {
    for (auto& [part, linear] : layer.linears) {
      if (!steers(part)) keep_as(type, linear.matrix);
    }
    for (auto& [part, stack] : layer.stacks) {
      for (MatrixSource& matrix : stack.matrices) keep_as(type, matrix);
    }
  }
  if (misfit_widths.empty()) return;
  log::warn(fmt::format(
      "{} needs widths that are multiples of {}; matrices {} wide are kept more precisely",
      info(type).name, info(type).block_elements, fmt::join(misfit_widths, " or ")));
}

}  // namespace

std::vector<const MatrixSource*> WeightSources::matrices() const {
  std::vector<const MatrixSource*> all{&output.matrix};
  if (layer_inputs) all.push_back(&layer_inputs->projection.matrix);
  for (const LayerSources& layer : layers) {
    for (const auto& [part, linear] : layer.linears) all.push_back(&linear.matrix);
    for (const auto& [part, stack] : layer.stacks) {
      for (const MatrixSource& matrix : stack.matrices) all.push_back(&matrix);
    }
  }
  return all;
}

WeightSources find_weights(const Checkpoint& checkpoint, std::optional<DType> quantize) {
  WeightSources sources = WeightFinder(checkpoint).find_all();
  if (quantize) plan_quantizing(checkpoint, *quantize, sources);
  return sources;
}

}  // namespace weft
