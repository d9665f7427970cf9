#include <cmath>

#include "random_weights.h"
#include "tables.h"

namespace weft::bench {
namespace {

// Sequences of `rows` new tokens, each after `history` others.
struct AttentionCase {
  std::string table;
  int sequences = 0;
  int history = 0;
  int rows = 0;

  int length() const { return history + rows; }
};

// Groups of four queries, as in Llama 3, and rows no wider than its 8B's.
HeadShape heads_of_size(const Options& options, int head_size) {
  const int kv_heads = options.tiny ? 1 : std::min(8, 1024 / head_size);
  return {4 * kv_heads, kv_heads, head_size};
}

std::vector<AttentionCase> attention_cases(const Options& options) {
  std::vector<AttentionCase> cases;
  if (options.wants("decode-attention")) {
    for (const int context : options.choose(options.contexts, {1024, 8192}, {70})) {
      for (const int batch : options.choose(options.batches, {1, 8, 64}, {2})) {
        cases.push_back({"decode-attention", batch, context - 1, 1});
      }
    }
  }
  if (options.wants("prefill-attention")) {
    for (const int prompt : options.choose(options.prompts, {1024, 4096, 16384}, {40})) {
      cases.push_back({"prefill-attention", 1, 0, prompt});
    }
  }
  return cases;
}

void measure_heads(const Options& options, Report& report, const std::vector<AttentionCase>& cases,
                   const HeadShape& shape, const std::string& cache) {
  const auto backend = make_backend({.name = options.backend, .int8_cache = cache == "int8"});
  const size_t width = size_t{1} * shape.heads * shape.head_size;
  const auto cache_bytes = [&](const AttentionCase& one) {
    return 1.0 * one.sequences * one.length() * backend->page_bytes(shape) / kPageTokens;
  };
  // Prefill reads its K and V many times over, so where they start out does not matter.
  const auto layers = [&](const AttentionCase& one) {
    return one.rows > 1 ? 1 : copies_past_cache(options, cache_bytes(one));
  };
  size_t pages = 0;
  int rows = 0;
  for (const AttentionCase& one : cases) {
    pages = std::max(pages, FilledPool::pages_for(one.sequences, one.length(), layers(one)));
    rows = std::max(rows, one.sequences * one.rows);
  }
  const FilledPool pool(*backend, shape, pages);
  const auto q = backend->load_floats(random_floats(rows * width));
  const auto out = backend->allocate(sizeof(float) * rows * width);

  for (const AttentionCase& one : cases) {
    const Work work{.bytes = cache_bytes(one),
                    .flops = one.sequences * attention_flops(shape, one.history, one.rows)};
    const OwnedStep step =
        pool.step(one.sequences, layers(one), one.length(), one.history, one.rows);
    const Timing timing =
        time_operation(*backend, options, step, work, layers(one), [&](int layer) {
          backend->run(op::Attend{.layer = layer,
                                  .shape = shape,
                                  .q = q.get(),
                                  .pool = &pool.buffer(),
                                  .scale = 1 / std::sqrt(static_cast<float>(shape.head_size)),
                                  .out = out.get()});
        });
    read_checked(*backend, *out, width * one.sequences * one.rows);
    Json facts = to_json(shape);
    facts.update({{"cache", cache}, {"batch", one.sequences}, {"length", one.length()}});
    report.add(one.table,
               fmt::format("{}/{} heads of {} {} batch {} of {}", shape.heads, shape.kv_heads,
                           shape.head_size, cache, one.sequences, one.length()),
               timing, work, facts);
  }
}

}  // namespace

void measure_attention(const Options& options, Report& report) {
  const std::vector<AttentionCase> cases = attention_cases(options);
  if (cases.empty()) return;
  for (const int head_size : options.choose(options.head_sizes, {64, 128, 256}, {64})) {
    for (const std::string& cache : options.choose(options.caches, {"f16", "int8"}, {"f16"})) {
      measure_heads(options, report, cases, heads_of_size(options, head_size), cache);
    }
  }
}

}  // namespace weft::bench
