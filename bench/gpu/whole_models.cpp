#include <cmath>
#include <random>

#include "model/decoder.h"
#include "random_weights.h"
#include "shapes.h"
#include "tables.h"

namespace weft::bench {
namespace {

constexpr int kMostPrefillSteps = 3;

ModelSpec llama_spec(const DenseShape& shape) {
  const int head_size = shape.heads.head_size;
  RopeSpec rope;
  for (int i = 0; i < head_size; i += 2) {
    rope.frequencies.push_back(std::pow(500'000.0f, -1.0f * i / head_size));
  }
  const LayerSpec layer{.shape = shape.heads,
                        .feed_forward = shape.feed_forward,
                        .query_scale = 1 / std::sqrt(static_cast<float>(head_size))};
  return {.vocabulary = shape.vocabulary,
          .hidden = shape.hidden,
          .context = kMaxContext,
          .norm_epsilon = 1e-5f,
          .ropes = {rope},
          .layers = std::vector(shape.layers, layer)};
}

WeightSources llama_sources(const DenseShape& shape, RandomWeights& weights) {
  const std::vector<float> ones(shape.hidden, 1);
  LayerSources layer{.vectors = {{Part::MixerNorm, ones}, {Part::FeedForwardNorm, ones}}};
  const auto add = [&](Part part, int rows, int columns) {
    layer.linears[part].matrix = weights.matrix(rows, columns);
  };
  add(Part::Query, shape.query_width(), shape.hidden);
  add(Part::Key, shape.key_width(), shape.hidden);
  add(Part::Value, shape.key_width(), shape.hidden);
  add(Part::MixerOut, shape.hidden, shape.query_width());
  add(Part::Gate, shape.feed_forward, shape.hidden);
  add(Part::Up, shape.feed_forward, shape.hidden);
  add(Part::Down, shape.hidden, shape.feed_forward);
  return {.embedding = weights.matrix(shape.vocabulary, shape.hidden),
          .layers = std::vector(shape.layers, layer),
          .output_norm = ones,
          .output = {weights.matrix(shape.vocabulary, shape.hidden)}};
}

struct ModelCases {
  std::vector<int> batches;
  std::vector<int> contexts;
  std::vector<int> prompts;
  int steps = 0;

  int all_steps() const { return kWarmSteps + steps + 1; }
  int most_sequences() const { return std::max(1, largest(batches)); }
  int longest_reply() const { return largest(contexts) + all_steps(); }
  int longest_prompt() const { return largest(prompts); }

 private:
  static int largest(const std::vector<int>& all) {
    return all.empty() ? 0 : std::ranges::max(all);
  }
};

// One shape in one format, loaded as the engine loads a model.
class WholeModel {
 public:
  WholeModel(const Options& options, const ModelCases& cases, const DenseShape& shape, DType format)
      : cases_(cases),
        shape_(shape),
        format_(format),
        weights_(format, size_t{1} * shape.hidden * std::max(shape.vocabulary, shape.feed_forward)),
        backend_(make_backend({.name = options.backend})),
        decoder_(*backend_, llama_spec(shape), llama_sources(shape, weights_),
                 {.max_seq_len = std::max(cases.longest_reply(), cases.longest_prompt()),
                  .max_rows = std::max(cases.most_sequences(), cases.longest_prompt()),
                  .max_outputs = cases.most_sequences()},
                 true),
        pool_(*backend_, shape.heads,
              std::max(FilledPool::pages_for(cases.most_sequences(), cases.longest_reply(),
                                             shape.layers),
                       FilledPool::pages_for(1, cases.longest_prompt(), shape.layers))) {}

  // False if the graph's tokens are not those of eager launches.
  bool decode(Report& report, int batch, int context) {
    std::vector<OwnedStep> steps;
    for (int index = 0; index < cases_.all_steps(); ++index) {
      OwnedStep& step =
          steps.emplace_back(make_step(batch, cases_.longest_reply(), context + index, 1));
      for (int row = 0; row < batch && index > 0; ++row) step.tokens[row] = previous_output(row);
    }
    const Run graph = run(steps, new_graph_key());
    const Run eager = run(steps, 0);
    const bool same_tokens = graph.tokens == eager.tokens;

    const int history = context + kWarmSteps + cases_.steps / 2;
    const double weights = shape_.layers * layer_weights() + output_weights();
    const Work work{
        .tokens = 1.0 * batch,
        .bytes = stored_bytes(weights) + batch * cache_bytes(history + 1),
        .flops = batch * (2 * weights + shape_.layers * attention_flops(shape_.heads, history, 1))};
    report.add("decode", label(fmt::format("batch {} context {}", batch, context)), graph.timing,
               work,
               facts({{"batch", batch},
                      {"context", context},
                      {"eager_seconds", eager.timing.median},
                      {"same_tokens", same_tokens}}),
               fmt::format("{:.2f}x eager, {} tokens", eager.timing.median / graph.timing.median,
                           same_tokens ? "same" : "DIFFERENT"));
    return same_tokens;
  }

  void prefill(Report& report, int prompt) {
    const int count = kWarmSteps + std::min(cases_.steps, kMostPrefillSteps) + 1;
    const Run eager = run(std::vector(count, make_step(1, prompt, 0, prompt)), 0);
    // Only the last row goes past the last layer's attention.
    const double for_last_row = layer_weights() - qkv_weights() + output_weights();
    const double for_each_row = (shape_.layers - 1) * layer_weights() + qkv_weights();
    const Work work{.tokens = 1.0 * prompt,
                    .bytes = stored_bytes(for_last_row + for_each_row) + cache_bytes(prompt),
                    .flops = 2 * (for_last_row + prompt * for_each_row) +
                             shape_.layers * attention_flops(shape_.heads, 0, prompt)};
    report.add("prefill", label(fmt::format("prompt {}", prompt)), eager.timing, work,
               facts({{"prompt", prompt}}));
  }

 private:
  struct Run {
    Timing timing;
    std::vector<TokenId> tokens;
  };

  OwnedStep make_step(int sequences, int capacity, int first_position, int rows) const {
    OwnedStep step = pool_.step(sequences, shape_.layers, capacity, first_position, rows);
    std::mt19937 random = seeded_generator();
    for (TokenId& token : step.tokens) token = static_cast<TokenId>(random() % shape_.vocabulary);
    for (int index = 1; index <= sequences; ++index) step.output_rows.push_back(index * rows - 1);
    step.samples.resize(sequences);
    return step;
  }

  Run run(const std::vector<OwnedStep>& steps, uint64_t graph) {
    const auto enqueue = [&](int index) {
      return decoder_.enqueue(steps[index].input(graph), steps[index].samples, pool_.buffer());
    };
    Run result;
    const int timed = static_cast<int>(steps.size()) - kWarmSteps - 1;
    result.timing = time_steps(*backend_, timed, enqueue, &result.tokens);
    read_checked(*backend_, decoder_.logits(), shape_.vocabulary);
    return result;
  }

  double qkv_weights() const {
    return shape_.hidden * (shape_.query_width() + 2.0 * shape_.key_width());
  }
  double layer_weights() const {
    return qkv_weights() + shape_.hidden * (shape_.query_width() + 3.0 * shape_.feed_forward);
  }
  double output_weights() const { return 1.0 * shape_.hidden * shape_.vocabulary; }
  double stored_bytes(double weights) const {
    return weights / info(format_).block_elements * info(format_).block_bytes;
  }
  double cache_bytes(int tokens) const {
    return 1.0 * tokens * shape_.layers * backend_->page_bytes(shape_.heads) / kPageTokens;
  }

  std::string label(const std::string& rest) const {
    return fmt::format("{} {} {}", shape_.name, info(format_).name, rest);
  }

  Json facts(Json own) const {
    own.update(to_json(shape_.heads));
    own.update({{"model", shape_.name},
                {"format", info(format_).name},
                {"layers", shape_.layers},
                {"hidden", shape_.hidden},
                {"feed_forward", shape_.feed_forward},
                {"vocabulary", shape_.vocabulary}});
    return own;
  }

  ModelCases cases_;
  DenseShape shape_;
  DType format_;
  RandomWeights weights_;
  std::unique_ptr<Backend> backend_;
  Decoder decoder_;
  FilledPool pool_;
};

}  // namespace

bool measure_whole_models(const Options& options, Report& report) {
  ModelCases cases{.steps = options.steps};
  if (options.wants("decode")) {
    cases.batches = options.choose(options.batches, {1, 8, 32, 128}, {1, 3});
    cases.contexts = options.choose(options.contexts, {512}, {30});
  }
  if (options.wants("prefill")) cases.prompts = options.choose(options.prompts, {512, 4096}, {40});
  if (cases.batches.empty() && cases.prompts.empty()) return true;

  bool same_tokens = true;
  const auto names = options.choose(options.models, {"llama-3.2-1b", "llama-3.1-8b"}, {"tiny"});
  for (const DenseShape& shape : shapes_named(kDenseShapes, names)) {
    for (const DType format : chosen_formats(options)) {
      WholeModel model(options, cases, shape, format);
      for (const int context : cases.contexts) {
        for (const int batch : cases.batches) same_tokens &= model.decode(report, batch, context);
      }
      for (const int prompt : cases.prompts) model.prefill(report, prompt);
    }
  }
  return same_tokens;
}

}  // namespace weft::bench
