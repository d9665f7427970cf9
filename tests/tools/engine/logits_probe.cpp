// Writes the logits of every position to stdout, as rows of f32, for the token ids on stdin.
//   logits_probe MODEL [NAME=VALUE]...
// Beside the names in probe_options.h there are neighbours, the number of other sequences that
// share its steps; and decode, the number of tokens at the end that take a step each, from a graph
// where the back end has graphs.

#include <iostream>
#include <iterator>

#include "base/error.h"
#include "engine/runner.h"
#include "tools/engine/probe_options.h"

namespace weft {
namespace {

constexpr int kLongestNeighbourChunk = 5;

void grow(KvCache& cache, Sequence& sequence, int tokens) {
  if (!sequence.cache.is_open()) WEFT_ASSERT(cache.open(sequence.cache, {}, 1));
  WEFT_ASSERT(cache.grow(sequence.cache, sequence.cache.history() + tokens));
}

// Gives a neighbour a few more tokens. It starts again now and then, so that the pages of the
// probed sequence are scattered and have been used before.
void grow_neighbour(KvCache& cache, Sequence& neighbour, int turn, int vocabulary) {
  const int tokens = 1 + turn % kLongestNeighbourChunk;
  if (neighbour.length() + tokens > kPageTokens + kLongestNeighbourChunk) {
    cache.close(neighbour.cache, neighbour.tokens);
    neighbour = {};
  }
  for (int i = 0; i < tokens; ++i) neighbour.tokens.push_back((turn * 31 + i) % vocabulary);
  neighbour.next_output = neighbour.length();
  grow(cache, neighbour, tokens);
}

void probe(const char* model, const ProbeOptions& options) {
  const int chunk = options.number("chunk");
  const int others = options.number("neighbours");
  const int decode = options.number("decode");
  std::vector<Sequence> neighbours(others);
  Config config = without_shortcuts(options.config(model));
  config.max_batch_size = config.max_num_tokens = chunk + others * kLongestNeighbourChunk;
  config.graphs = {.enabled = decode > 0, .batch_sizes = {1}};
  const ModelSet models(config);
  Runner runner(models.backend(), models.target(), models.plan(config).target);
  KvCache& cache = runner.cache();
  const int vocabulary = runner.plan().spec.vocabulary;

  Sequence sequence{.tokens = {std::istream_iterator<TokenId>(std::cin), {}}, .next_output = 1};
  for (int step = 0; sequence.cache.history() < sequence.length(); ++step) {
    std::vector<Sequence*> batch;
    batch.reserve(neighbours.size() + 1);
    for (Sequence& neighbour : neighbours) {
      grow_neighbour(cache, neighbour, step + static_cast<int>(batch.size()), vocabulary);
      batch.push_back(&neighbour);
    }
    // Its place in the batch moves from step to step. Each neighbour has one output row.
    const int place = (step + 1) % (others + 1);
    const int prompt_left = sequence.length() - decode - sequence.cache.history();
    grow(cache, sequence, std::clamp(prompt_left, 1, chunk));
    batch.insert(batch.begin() + place, &sequence);
    runner.run(batch);
    const std::vector<float> logits = runner.read_logits();
    std::fwrite(&logits[size_t{1} * place * vocabulary], sizeof(float) * vocabulary,
                sequence.rows(), stdout);
    for (Sequence* one : batch) cache.commit(one->cache, one->tokens, one->cache.capacity());
  }
  if (others == 0 && !runner.plan().graphs.shapes.empty() && runner.counts().replayed < decode) {
    fail("only {} of {} decode steps came from a graph", runner.counts().replayed, decode);
  }
}

}  // namespace
}  // namespace weft

int main(int argc, char** argv) try {
  if (argc < 2) weft::fail("usage: logits_probe MODEL [NAME=VALUE]... < IDS");
  weft::probe(argv[1], {{argv + 2, argv + argc}, {{"neighbours", "0"}, {"decode", "0"}}});
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
