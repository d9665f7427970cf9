#include <numeric>
#include <random>
#include <set>

#include "random_weights.h"
#include "shapes.h"
#include "tables.h"

namespace weft::bench {
namespace {

// Router logits that spread rows evenly. Through its turns a row takes every expert once, so that
// one turn finds nothing in the cache from the last.
struct Routes {
  std::vector<std::unique_ptr<Buffer>> turns;
  double mean_experts_read = 0;
};

Routes make_routes(Backend& backend, const ExpertsShape& shape, int rows) {
  std::mt19937 random = seeded_generator();
  std::vector<int> ranks(size_t{1} * rows * shape.experts);
  for (auto row = ranks.begin(); row != ranks.end(); row += shape.experts) {
    std::iota(row, row + shape.experts, 0);
    std::shuffle(row, row + shape.experts, random);
  }
  Routes routes;
  // Many rows read every expert in each turn.
  const int turns = rows >= shape.experts ? 1 : shape.experts / shape.chosen;
  for (int turn = 0; turn < turns; ++turn) {
    std::vector<float> logits;
    std::set<size_t> read;
    for (const int first_rank : ranks) {
      const int rank = (first_rank + turn * shape.chosen) % shape.experts;
      if (rank < shape.chosen) read.insert(logits.size() % shape.experts);
      logits.push_back(-0.1f * rank);
    }
    routes.turns.push_back(backend.load_floats(logits));
    routes.mean_experts_read += 1.0 * read.size() / turns;
  }
  return routes;
}

void measure_mixture(const Options& options, Report& report, const ExpertsShape& shape,
                     DType format) {
  const size_t matrix_weights = size_t{1} * shape.hidden * shape.width;
  RandomWeights weights(format, matrix_weights);
  const auto backend = make_backend({.name = options.backend});
  std::vector<std::unique_ptr<Stack>> stacks;
  std::vector<std::unique_ptr<Buffer>> biases;
  const auto load = [&](int rows, int columns) {
    std::vector<MatrixSource> sources(shape.experts);
    for (MatrixSource& source : sources) source = weights.matrix(rows, columns);
    stacks.push_back(backend->load_stack(sources, true));
    const size_t count = size_t{1} * shape.experts * rows;
    biases.push_back(shape.has_biases ? backend->load_floats(random_floats(count, 0.1f)) : nullptr);
    return StackedLinear{stacks.back().get(), biases.back().get()};
  };
  const auto row_counts = options.choose(options.rows, {1, 8, 32, 128, 512, 4096}, {1, 9});
  const size_t floats = size_t{1} * std::ranges::max(row_counts) * shape.hidden;
  const auto in = backend->load_floats(random_floats(floats));
  const auto out = backend->allocate(sizeof(float) * floats);
  const auto ones = backend->load_floats(std::vector<float>(shape.hidden, 1));
  op::MixExperts mix{.in = in.get(),
                     .norm = {ones.get(), 1e-5f},
                     .chosen = shape.chosen,
                     .gate = load(shape.width, shape.hidden),
                     .up = load(shape.width, shape.hidden),
                     .down = load(shape.hidden, shape.width),
                     .out = out.get(),
                     .gating = shape.gating};

  for (const int rows : row_counts) {
    const Routes routes = make_routes(*backend, shape, rows);
    const Work work{.bytes = routes.mean_experts_read * 3 * byte_size(format, matrix_weights),
                    .flops = 2.0 * rows * shape.chosen * 3 * matrix_weights};
    const int turns = static_cast<int>(routes.turns.size());
    const Timing timing =
        time_operation(*backend, options, bare_step(rows), work, turns, [&](int turn) {
          mix.rows = rows;
          mix.router_logits = routes.turns[turn].get();
          backend->run(mix);
        });
    read_checked(*backend, *out, size_t{1} * rows * shape.hidden);
    report.add("experts", fmt::format("{} {} rows {}", shape.name, info(format).name, rows), timing,
               work, {{"model", shape.name}, {"format", info(format).name}, {"rows", rows}});
  }
}

}  // namespace

void measure_experts(const Options& options, Report& report) {
  if (!options.wants("experts")) return;
  const auto names =
      options.choose(options.models, {"gpt-oss-20b", "qwen3-30b-a3b"}, {"tiny-experts"});
  for (const ExpertsShape& shape : shapes_named(kExpertsShapes, names)) {
    const DType usual = shape.usual_format;
    for (const DType format : options.choose(options.formats, {usual, DType::BF16}, {usual})) {
      measure_mixture(options, report, shape, format);
    }
  }
}

}  // namespace weft::bench
