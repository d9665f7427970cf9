// Writes the logits of every position to stdout, as rows of f32, for the token ids on stdin.
//   logits_probe MODEL [NAME=VALUE]...
// The names are dtype, threads, quantize, repack (0 or 1) and max_seq_len, as in Config; chunk, the
// tokens in a step; and neighbours, the number of other sequences that share those steps.

#include <iostream>
#include <iterator>
#include <map>

#include "base/error.h"
#include "engine/runner.h"

namespace weft {
namespace {

using Options = std::map<std::string, std::string>;

constexpr int kLongestNeighbourChunk = 5;

Options parse_options(std::span<char*> words) {
  Options options{{"dtype", "auto"},    {"threads", "1"}, {"quantize", ""},   {"repack", "1"},
                  {"max_seq_len", "0"}, {"chunk", "128"}, {"neighbours", "0"}};
  for (const std::string word : words) {
    const size_t equals = word.find('=');
    const auto found = options.find(word.substr(0, equals));
    if (equals == word.npos || found == options.end()) fail("unknown option '{}'", word);
    found->second = word.substr(equals + 1);
  }
  return options;
}

// Gives a neighbour a few more tokens. It starts again now and then, so that the pages of the
// probed sequence are scattered and have been used before.
Chunk next_chunk(Runner& runner, Sequence& neighbour, int turn, int vocabulary) {
  const int tokens = 1 + turn % kLongestNeighbourChunk;
  if (neighbour.computed + tokens > kPageTokens + kLongestNeighbourChunk) {
    runner.release(neighbour);
    neighbour = {};
  }
  for (int i = 0; i < tokens; ++i) neighbour.tokens.push_back((turn * 31 + i) % vocabulary);
  neighbour.first_output = neighbour.computed + tokens;
  return {&neighbour, tokens};
}

void probe(const char* model, const Options& options) {
  const auto number = [&](const char* name) { return std::stoi(options.at(name)); };
  std::vector<Sequence> neighbours(number("neighbours"));
  const int rows = number("chunk") + number("neighbours") * kLongestNeighbourChunk;
  const Config config{.threads = number("threads"),
                      .dtype = options.at("dtype"),
                      .quantize = options.at("quantize"),
                      .repack = number("repack") != 0,
                      .max_seq_len = number("max_seq_len"),
                      .max_batch_size = rows,
                      .max_num_tokens = rows};
  const Checkpoint checkpoint(model);
  const int vocabulary = checkpoint.spec().vocabulary;
  Runner runner(checkpoint, config, open_backend(config));

  Sequence sequence{.tokens = {std::istream_iterator<TokenId>(std::cin), {}}, .first_output = 1};
  const int length = static_cast<int>(sequence.tokens.size());
  for (int step = 0; sequence.computed < length; ++step) {
    std::vector<Chunk> chunks;
    chunks.reserve(neighbours.size() + 1);
    for (Sequence& neighbour : neighbours) {
      const int turn = step + static_cast<int>(chunks.size());
      chunks.push_back(next_chunk(runner, neighbour, turn, vocabulary));
    }
    // Its place in the batch moves from step to step. Each neighbour has one output row.
    const int place = (step + 1) % (number("neighbours") + 1);
    const int tokens = std::min(number("chunk"), length - sequence.computed);
    chunks.insert(chunks.begin() + place, {&sequence, tokens});
    runner.run(chunks);
    const std::vector<float> logits = runner.read_logits();
    std::fwrite(&logits[size_t{1} * place * vocabulary], sizeof(float) * vocabulary, tokens,
                stdout);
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
