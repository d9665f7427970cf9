// Writes the logits of every position to stdout, as rows of f32, for the token ids on stdin.
//   logits_probe MODEL [NAME=VALUE]...
// The names are dtype, threads, quantize, repack (0 or 1) and max_seq_len, as in Config; chunk, the
// tokens in a step; neighbours, the number of other sequences that share those steps; and from
// KvCacheConfig, kv_dtype, windows (with commas) and scratch (0 or 1).

#include <iostream>
#include <iterator>
#include <map>
#include <sstream>

#include "base/error.h"
#include "engine/runner.h"

namespace weft {
namespace {

using Options = std::map<std::string, std::string>;

constexpr int kLongestNeighbourChunk = 5;

Options parse_options(std::span<char*> words) {
  Options options{{"dtype", "auto"},    {"threads", "1"}, {"quantize", ""},    {"repack", "1"},
                  {"max_seq_len", "0"}, {"chunk", "128"}, {"neighbours", "0"}, {"kv_dtype", "auto"},
                  {"windows", ""},      {"scratch", "1"}};
  for (const std::string word : words) {
    const size_t equals = word.find('=');
    const auto found = options.find(word.substr(0, equals));
    if (equals == word.npos || found == options.end()) fail("unknown option '{}'", word);
    found->second = word.substr(equals + 1);
  }
  return options;
}

std::vector<int> parse_list(const std::string& text) {
  std::vector<int> values;
  std::istringstream stream(text);
  for (std::string item; std::getline(stream, item, ',');) values.push_back(std::stoi(item));
  return values;
}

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

void probe(const char* model, const Options& options) {
  const auto number = [&](const char* name) { return std::stoi(options.at(name)); };
  std::vector<Sequence> neighbours(number("neighbours"));
  const int rows = number("chunk") + number("neighbours") * kLongestNeighbourChunk;
  Config config = without_shortcuts({.model = model,
                                     .threads = number("threads"),
                                     .dtype = options.at("dtype"),
                                     .quantize = options.at("quantize"),
                                     .repack = number("repack") != 0,
                                     .max_seq_len = number("max_seq_len"),
                                     .max_batch_size = rows,
                                     .max_num_tokens = rows});
  config.kv_cache.dtype = options.at("kv_dtype");
  config.kv_cache.max_attention_window = parse_list(options.at("windows"));
  config.kv_cache.enable_swa_scratch_reuse = number("scratch") != 0;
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
    const int place = (step + 1) % (number("neighbours") + 1);
    grow(cache, sequence, std::min(number("chunk"), sequence.length() - sequence.cache.history()));
    batch.insert(batch.begin() + place, &sequence);
    runner.run(batch);
    const std::vector<float> logits = runner.read_logits();
    std::fwrite(&logits[size_t{1} * place * vocabulary], sizeof(float) * vocabulary,
                sequence.rows(), stdout);
    for (Sequence* one : batch) cache.commit(one->cache, one->tokens, one->cache.capacity());
  }
}

}  // namespace
}  // namespace weft

int main(int argc, char** argv) try {
  if (argc < 2) weft::fail("usage: logits_probe MODEL [NAME=VALUE]... < IDS");
  weft::probe(argv[1], weft::parse_options({argv + 2, argv + argc}));
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
