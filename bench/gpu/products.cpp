#include <numeric>

#include "random_weights.h"
#include "shapes.h"
#include "tables.h"

namespace weft::bench {
namespace {

// One of a layer's products, with what the decoder fuses into it.
struct Product {
  std::string name;
  int columns = 0;
  std::vector<int> heights;  // Of the matrices that share an input.
  bool accumulates = false;  // Otherwise it has a norm before it.
  bool is_gated = false;

  int height() const { return std::reduce(heights.begin(), heights.end()); }
  size_t weights() const { return size_t{1} * height() * columns; }
};

std::vector<Product> chosen_products(const Options& options, const DenseShape& shape) {
  const std::vector<std::string> usual{"qkv", "out", "gate-up", "down"};
  const std::vector<std::string> names = options.choose(options.products, usual, usual);
  std::vector<Product> all{
      {"qkv", shape.hidden, {shape.query_width(), shape.key_width(), shape.key_width()}},
      {"out", shape.query_width(), {shape.hidden}, true},
      {"gate-up", shape.hidden, {shape.feed_forward, shape.feed_forward}, false, true},
      {"down", shape.feed_forward, {shape.hidden}, true},
      {"logits", shape.hidden, {shape.vocabulary}}};
  std::erase_if(all, [&](const Product& one) { return std::ranges::count(names, one.name) == 0; });
  return all;
}

void measure_product(const Options& options, Report& report, const DenseShape& shape,
                     const Product& product, const std::vector<int>& row_counts,
                     const std::vector<float>& inputs, DType format) {
  RandomWeights weights(format, size_t{1} * product.heights[0] * product.columns);
  const auto backend = make_backend({.name = options.backend});
  const size_t most_rows = std::ranges::max(row_counts);
  const auto in = backend->load_floats(std::span(inputs).first(most_rows * product.columns));
  const auto ones = backend->load_floats(std::vector<float>(product.columns, 1));
  const Norm norm = product.accumulates ? Norm{} : Norm{ones.get(), 1e-5f};
  std::vector<std::unique_ptr<Buffer>> outs;
  outs.reserve(product.heights.size());
  for (const int height : product.heights) {
    outs.push_back(product.accumulates
                       ? backend->load_floats(std::vector<float>(most_rows * height))
                       : backend->allocate(sizeof(float) * most_rows * height));
  }

  const double bytes = byte_size(format, product.weights());
  std::vector<std::unique_ptr<Matrix>> matrices;
  std::vector<std::vector<op::Projection>> copies(copies_past_cache(options, bytes));
  for (std::vector<op::Projection>& copy : copies) {
    for (size_t i = 0; i < outs.size(); ++i) {
      const MatrixSource source = weights.matrix(product.heights[i], product.columns);
      matrices.push_back(backend->load_matrix(source, true));
      copy.push_back({{matrices.back().get()}, outs[i].get()});
    }
  }

  for (const int rows : row_counts) {
    const auto run = [&](int index) {
      const std::vector<op::Projection>& copy = copies[index];
      if (product.is_gated) {
        backend->run(
            op::GatedProject{rows, in.get(), norm, copy[0].linear, copy[1].linear, copy[0].out});
      } else {
        backend->run(op::Project{rows, in.get(), norm, copy, product.accumulates});
      }
    };
    const Work work{.bytes = bytes, .flops = 2.0 * rows * product.weights()};
    const int count = static_cast<int>(copies.size());
    const Timing timing = time_operation(*backend, options, bare_step(rows), work, count, run);
    read_checked(*backend, *outs[0], size_t{1} * rows * product.heights[0]);
    report.add("products",
               fmt::format("{} {} {} rows {}", shape.name, product.name, info(format).name, rows),
               timing, work,
               {{"format", info(format).name},
                {"rows", rows},
                {"height", product.height()},
                {"columns", product.columns}});
  }
}

}  // namespace

void measure_products(const Options& options, Report& report) {
  if (!options.wants("products")) return;
  const auto names = options.choose(options.models, {"llama-3.1-8b"}, {"tiny"});
  const auto rows = options.choose(options.rows, {1, 4, 8, 16, 32, 128, 512, 4096}, {1, 20});
  for (const DenseShape& shape : shapes_named(kDenseShapes, names)) {
    for (const Product& product : chosen_products(options, shape)) {
      const auto inputs = random_floats(size_t{1} * std::ranges::max(rows) * product.columns);
      for (const DType format : chosen_formats(options)) {
        measure_product(options, report, shape, product, rows, inputs, format);
      }
    }
  }
}

}  // namespace weft::bench
