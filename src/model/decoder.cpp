#include "model/decoder.h"

#include <algorithm>
#include <array>
#include <cmath>

namespace weft {
namespace {

// The widest row that any layer puts in each buffer.
struct Widths {
  int q = 0;
  int kv = 0;
  int inner = 0;

  explicit Widths(const ModelSpec& spec) {
    for (const LayerSpec& layer : spec.layers) {
      q = std::max(q, layer.shape.heads * layer.shape.head_size);
      kv = std::max(kv, layer.shape.kv_heads * layer.shape.head_size);
      inner = std::max(inner, layer.feed_forward);
    }
  }
};

}  // namespace

size_t decoder_buffer_bytes(const ModelSpec& spec, const DecoderLimits& limits) {
  const Widths widths(spec);
  // The widest row counts twice, for the back end's own copy in the form that its kernels take.
  const size_t row = spec.hidden + 2 * (widths.q + widths.kv + widths.inner);
  return sizeof(float) * (row * limits.max_rows + size_t{1} * spec.vocabulary * limits.max_outputs);
}

Decoder::Decoder(Backend& backend, const ModelSpec& spec, const WeightSources& sources,
                 const DecoderLimits& limits, bool repack)
    : backend_(backend), spec_(spec) {
  const auto own = [&](auto resource) {
    auto* pointer = resource.get();
    resources_.push_back(std::move(resource));
    return pointer;
  };
  const auto floats = [&](const std::vector<float>& values) {
    return values.empty() ? nullptr : own(backend.load_floats(values));
  };
  const auto norm = [&](const std::vector<float>& weight) {
    return Norm{floats(weight), spec.norm_epsilon};
  };
  const auto linear = [&](const LinearSource& source) {
    return Linear{own(backend.load_matrix(source.matrix, repack)), floats(source.bias)};
  };
  const auto buffer = [&](int rows, int width) {
    return own(backend.allocate(sizeof(float) * rows * width));
  };

  embedding_ = own(backend.load_embedding(sources.embedding, repack));
  for (const LayerSources& layer : sources.layers) {
    layers_.push_back({norm(layer.attention_norm), linear(layer.q), linear(layer.k),
                       linear(layer.v), norm(layer.q_norm), norm(layer.k_norm),
                       linear(layer.attention_out), norm(layer.feed_forward_norm),
                       linear(layer.gate), linear(layer.up), linear(layer.down)});
  }
  output_norm_ = norm(sources.output_norm);
  output_ = linear(sources.output);
  for (const RopeSpec& rope : spec.ropes) {
    const int pairs = static_cast<int>(rope.frequencies.size());
    ropes_.push_back({floats(rope.frequencies_for(limits.max_seq_len)),
                      buffer(limits.max_rows, 2 * pairs), pairs, rope.scale});
  }

  const Widths widths(spec);
  hidden_ = buffer(limits.max_rows, spec.hidden);
  q_ = buffer(limits.max_rows, widths.q);
  k_ = buffer(limits.max_rows, widths.kv);
  v_ = buffer(limits.max_rows, widths.kv);
  attended_ = buffer(limits.max_rows, widths.q);
  inner_ = buffer(limits.max_rows, widths.inner);
  logits_ = buffer(limits.max_outputs, spec.vocabulary);
}

StepTicket Decoder::enqueue(const StepInput& input, std::span<const SampleRow> samples,
                            Buffer& pool) {
  const int rows = static_cast<int>(input.tokens.size());
  const int outputs = static_cast<int>(input.output_rows.size());
  backend_.begin_step(input);
  backend_.run(op::Embed{embedding_, hidden_});
  for (const Rope& rope : ropes_) {
    backend_.run(op::RotaryTable{rope.frequencies, rope.pairs, rope.scale, rope.table});
  }

  const int last = static_cast<int>(layers_.size()) - 1;
  for (int index = 0; index < last; ++index) {
    attend(index, rows, pool);
    add_to_hidden(layers_[index], rows);
  }
  // Once the last layer has its K and V, only the output rows matter.
  attend(last, rows, pool);
  const HeadShape& shape = spec_.layers[last].shape;
  backend_.run(op::KeepOutputRows{hidden_, spec_.hidden});
  backend_.run(op::KeepOutputRows{attended_, shape.heads * shape.head_size});
  add_to_hidden(layers_[last], outputs);

  const op::Projection to_logits{output_, logits_};
  backend_.run(op::Project{outputs, hidden_, output_norm_, {&to_logits, 1}});
  backend_.run(op::Sample{logits_, spec_.vocabulary, samples});
  return backend_.end_step();
}

void Decoder::attend(int index, int rows, Buffer& pool) {
  const Layer& layer = layers_[index];
  const LayerSpec& spec = spec_.layers[index];
  const Rope& rope = ropes_[spec.rope];
  const std::array<op::Projection, 3> qkv{{{layer.q, q_}, {layer.k, k_}, {layer.v, v_}}};
  backend_.run(op::Project{rows, hidden_, layer.attention_norm, qkv});
  backend_.run(op::RotateAndStore{index, spec.shape, q_, k_, v_, layer.q_norm, layer.k_norm,
                                  rope.table, rope.pairs, &pool});
  const float scale = 1 / std::sqrt(static_cast<float>(spec.shape.head_size));
  backend_.run(op::Attend{index, spec.shape, q_, &pool, scale, spec.window, attended_});
}

// hidden += attention_out(attended); hidden += down(silu(gate(x)) * up(x)), with x = norm(hidden)
void Decoder::add_to_hidden(const Layer& layer, int rows) {
  const auto add = [&](const Linear& linear, const Buffer* in) {
    const op::Projection projection{linear, hidden_};
    backend_.run(
        op::Project{.rows = rows, .in = in, .projections = {&projection, 1}, .accumulate = true});
  };
  add(layer.attention_out, attended_);
  backend_.run(
      op::GatedProject{rows, hidden_, layer.feed_forward_norm, layer.gate, layer.up, inner_});
  add(layer.down, inner_);
}

}  // namespace weft
