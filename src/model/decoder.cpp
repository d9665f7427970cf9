#include "model/decoder.h"

#include <array>
#include <cmath>

namespace weft {

size_t decoder_buffer_bytes(const ModelSpec& spec, const DecoderLimits& limits) {
  return Activations::row_bytes(spec) * limits.max_rows +
         sizeof(float) * spec.vocabulary * limits.max_outputs;
}

Decoder::Decoder(Backend& backend, const ModelSpec& spec, const WeightSources& sources,
                 const DecoderLimits& limits, bool repack)
    : backend_(backend),
      spec_(spec),
      weights_(backend, spec, sources, repack),
      buffers_(backend, spec, limits.max_rows),
      logits_(backend.allocate(sizeof(float) * limits.max_outputs * spec.vocabulary)) {
  for (const RopeSpec& source : spec.ropes) {
    Rope& rope = ropes_.emplace_back();
    rope.pairs = static_cast<int>(source.frequencies.size());
    rope.scale = source.scale;
    rope.frequencies = backend.load_floats(source.frequencies_for(limits.max_seq_len));
    rope.table = backend.allocate(sizeof(float) * limits.max_rows * 2 * rope.pairs);
  }
}

StepTicket Decoder::enqueue(const StepInput& input, std::span<const SampleRow> samples,
                            Buffer& pool) {
  rows_ = static_cast<int>(input.tokens.size());
  backend_.begin_step(input);
  embed();
  for (const Rope& rope : ropes_) {
    backend_.run(op::RotaryTable{rope.frequencies.get(), rope.pairs, rope.scale, rope.table.get()});
  }
  for (int index = 0; index < std::ssize(spec_.layers); ++index) {
    run_layer(index, pool, static_cast<int>(input.output_rows.size()));
  }
  project(buffers_.hidden, weights_.output_norm,
          {{weights_.output, logits_.get(), spec_.logit_cap}});
  backend_.run(op::Sample{logits_.get(), spec_.vocabulary, samples});
  return backend_.end_step();
}

// hidden += out(mixer(norm(hidden)))
// hidden += feed_forward(norm(hidden))
void Decoder::run_layer(int index, Buffer& pool, int outputs) {
  const LayerSpec& layer = spec_.layers[index];
  const LayerWeights& w = weights_.layers[index];
  if (layer.recurrent) {
    recur(index, pool);
  } else {
    attend(index, pool);
  }
  if (index + 1 == std::ssize(spec_.layers)) keep_output_rows(layer, outputs);
  add_projected(w.linear(Part::MixerOut), buffers_.mixed, w.norm(Part::PostMixerNorm));

  if (layer.feed_forward > 0) run_dense_block(w);
  if (layer.experts) {
    add_experts(*layer.experts, w);
  } else {
    add_projected(w.linear(Part::Down), buffers_.inner, w.norm(Part::PostFeedForwardNorm));
  }

  if (spec_.layer_input_width > 0) add_layer_input(index);
  if (w.output_scale != 1) {
    Buffer* hidden = buffers_.hidden;
    backend_.run(op::Add{.rows = rows_,
                         .width = spec_.hidden,
                         .in = hidden,
                         .out = hidden,
                         .scale = w.output_scale});
  }
}

// hidden = embedding(token)
// layer_inputs = (their embedding(token) + norm(projection(hidden) / sqrt(hidden size))) / sqrt(2)
void Decoder::embed() {
  const Activations& b = buffers_;
  backend_.run(op::Embed{weights_.embedding, b.hidden, spec_.embedding_scale});
  const int width = spec_.layer_input_width;
  if (width == 0) return;
  backend_.run(op::Embed{weights_.layer_input_embedding, b.layer_inputs,
                         std::sqrt(static_cast<float>(width))});
  project(b.hidden, {}, {{weights_.layer_input_projection, b.projected_inputs}});
  // A factor before a norm shows only in how much its epsilon counts.
  const Norm norm{weights_.layer_input_norm, spec_.norm_epsilon * spec_.hidden};
  backend_.run(op::Add{.rows = rows_ * static_cast<int>(spec_.layers.size()),
                       .width = width,
                       .base = b.layer_inputs,
                       .in = b.projected_inputs,
                       .norm = norm,
                       .out = b.layer_inputs,
                       .scale = std::sqrt(0.5f)});
}

void Decoder::attend(int index, Buffer& pool) {
  const LayerSpec& layer = spec_.layers[index];
  const LayerWeights& w = weights_.layers[index];
  const Activations& b = buffers_;
  const Rope& rope = ropes_[layer.rope];
  project(b.hidden, w.norm(Part::MixerNorm),
          {{w.linear(Part::Query), b.q},
           {w.linear(Part::Key), b.k},
           {w.linear(Part::Value), b.v},
           {w.linear(Part::MixerGate), b.gate}});
  backend_.run(op::RotateAndStore{.layer = index,
                                  .shape = layer.shape,
                                  .q = b.q,
                                  .k = w.has(Part::Key) ? b.k : nullptr,
                                  .v = w.has(Part::Value) ? b.v : nullptr,
                                  .q_norm = w.norm(Part::QueryNorm),
                                  .k_norm = w.norm(Part::KeyNorm),
                                  .rotary_table = rope.table.get(),
                                  .pairs = rope.pairs,
                                  .pool = &pool,
                                  .v_norm = w.norm(Part::ValueNorm),
                                  .query_growth = layer.query_growth});
  backend_.run(op::Attend{.layer = layer.kv_source.value_or(index),
                          .shape = layer.shape,
                          .q = b.q,
                          .pool = &pool,
                          .scale = layer.query_scale,
                          .window = layer.window,
                          .out = b.mixed,
                          .soft_cap = spec_.score_cap,
                          .sinks = w.floats(Part::Sinks),
                          .gate = w.has(Part::MixerGate) ? b.gate : nullptr});
}

void Decoder::recur(int index, Buffer& pool) {
  const LayerWeights& w = weights_.layers[index];
  const Activations& b = buffers_;
  project(b.hidden, w.norm(Part::MixerNorm),
          {{w.linear(Part::RecurrentQkv), b.q},
           {w.linear(Part::MixerGate), b.gate},
           {w.linear(Part::Decay), b.decay},
           {w.linear(Part::Strength), b.strength}});
  backend_.run(op::Recur{.layer = index,
                         .shape = *spec_.layers[index].recurrent,
                         .qkv = b.q,
                         .gate = b.gate,
                         .decay = b.decay,
                         .strength = b.strength,
                         .convolution = w.floats(Part::Convolution),
                         .decay_rates = w.floats(Part::DecayRates),
                         .decay_bias = w.floats(Part::DecayBias),
                         .norm = w.norm(Part::RecurrentNorm),
                         .pool = &pool,
                         .out = b.mixed,
                         .tiled_heads = w.tiled_heads});
}

// Once the last layer has mixed its tokens, only the output rows matter.
void Decoder::keep_output_rows(const LayerSpec& layer, int outputs) {
  const int mixed = layer.recurrent ? layer.recurrent->value_heads * layer.recurrent->value_size
                                    : layer.shape.heads * layer.shape.head_size;
  const int layer_inputs = spec_.layer_input_width * static_cast<int>(spec_.layers.size());
  backend_.run(op::KeepOutputRows{buffers_.hidden, spec_.hidden});
  backend_.run(op::KeepOutputRows{buffers_.mixed, mixed});
  if (layer_inputs > 0) backend_.run(op::KeepOutputRows{buffers_.layer_inputs, layer_inputs});
  rows_ = outputs;
}

// inner = gating(gate(x), up(x)), with x = norm(hidden)
void Decoder::run_dense_block(const LayerWeights& w) {
  backend_.run(op::GatedProject{rows_, buffers_.hidden, w.norm(Part::FeedForwardNorm),
                                w.linear(Part::Gate), w.linear(Part::Up), buffers_.inner,
                                spec_.gating});
}

// With dense = down(inner), one of
//     hidden += experts
//     hidden += experts + sigmoid(dense_gate) * dense
//     hidden += norm(norm(experts) + norm(dense))
void Decoder::add_experts(const ExpertSpec& experts, const LayerWeights& w) {
  const Activations& b = buffers_;
  const bool has_own_norms = w.has(Part::ExpertsNorm);
  project(b.hidden, w.norm(has_own_norms ? Part::RouterNorm : Part::FeedForwardNorm),
          {{w.linear(Part::Router), b.router_logits}, {w.linear(Part::DenseGate), b.dense_gate}});
  backend_.run(
      op::MixExperts{.rows = rows_,
                     .in = b.hidden,
                     .norm = w.norm(has_own_norms ? Part::ExpertsNorm : Part::FeedForwardNorm),
                     .router_logits = b.router_logits,
                     .chosen = experts.chosen,
                     .gate = w.stack(Part::ExpertGate),
                     .up = w.stack(Part::ExpertUp),
                     .down = w.stack(Part::ExpertDown),
                     .out = has_own_norms ? b.routed : b.hidden,
                     .gating = spec_.gating,
                     .renormalize = experts.renormalize,
                     .expert_scales = w.floats(Part::ExpertScales),
                     .accumulate = !has_own_norms});
  if (!w.has(Part::Down)) return;

  project(b.inner, {}, {{w.linear(Part::Down), b.branch}});
  if (has_own_norms) {
    add(nullptr, b.branch, w.norm(Part::PostDenseNorm), b.branch);
    add(b.branch, b.routed, w.norm(Part::PostExpertsNorm), b.branch);
    add(b.hidden, b.branch, w.norm(Part::PostFeedForwardNorm), b.hidden);
  } else {
    backend_.run(op::Add{rows_, spec_.hidden, b.hidden, b.branch, {}, b.hidden, b.dense_gate});
  }
}

// hidden += norm(out(gating(gate(hidden), this layer's input)))
void Decoder::add_layer_input(int index) {
  const LayerWeights& w = weights_.layers[index];
  const int width = spec_.layer_input_width;
  const int layers = static_cast<int>(spec_.layers.size());
  backend_.run(
      op::GatedProject{.rows = rows_,
                       .in = buffers_.hidden,
                       .gate = w.linear(Part::LayerInputGate),
                       .out = buffers_.inner,
                       .gating = spec_.gating,
                       .given_up = {buffers_.layer_inputs, layers * width, index * width}});
  add_projected(w.linear(Part::LayerInputOut), buffers_.inner, w.norm(Part::PostLayerInputNorm));
}

void Decoder::project(const Buffer* in, Norm norm,
                      std::initializer_list<op::Projection> projections) {
  std::array<op::Projection, op::kMaxProjections> present{};
  size_t count = 0;
  for (const op::Projection& projection : projections) {
    if (projection.linear.matrix) present[count++] = projection;
  }
  backend_.run(op::Project{rows_, in, norm, {present.data(), count}});
}

// hidden += norm(linear(in))
void Decoder::add_projected(Linear linear, const Buffer* in, Norm norm) {
  if (norm.weight) {
    project(in, {}, {{linear, buffers_.branch}});
    add(buffers_.hidden, buffers_.branch, norm, buffers_.hidden);
    return;
  }
  const op::Projection projection{linear, buffers_.hidden};
  backend_.run(
      op::Project{.rows = rows_, .in = in, .projections = {&projection, 1}, .accumulate = true});
}

// out = base + norm(in)
void Decoder::add(const Buffer* base, const Buffer* in, Norm norm, Buffer* out) {
  backend_.run(op::Add{rows_, spec_.hidden, base, in, norm, out});
}

}  // namespace weft
