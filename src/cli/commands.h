#pragma once

#include <optional>
#include <string>

#include "weft/config.h"
#include "weft/sampling_params.h"

// The subcommands. Results go to stdout and progress to stderr; bad input throws Error.
namespace weft::cli {

inline constexpr int kInterruptedStatus = 130;

// Text from -p, from -f, or else from standard input.
struct TextInput {
  std::optional<std::string> text;
  std::optional<std::string> file;
};

struct RunOptions {
  TextInput input;
  std::optional<std::string> system;
  SamplingParams sampling;
  bool raw = false;
  bool json = false;
};

struct GenerateOptions {
  std::string input = "-";   // - is standard input.
  std::string output = "-";  // - is standard output.
  SamplingParams sampling;   // For what a line leaves unset.
};

struct TokenizeOptions {
  TextInput input;
  bool no_special = false;
  bool json = false;
};

struct PerplexityOptions {
  TextInput input;
  int context = 512;
  int chunks = 0;  // 0 is all.
  bool json = false;
};

struct BenchOptions {
  int prompt = 512;
  int generate = 128;
  int depth = 0;
  int streams = 1;
  int repetitions = 5;
  bool profile = false;
  bool attention = false;
  bool json = false;
};

// Returns the exit status, which is 130 after Ctrl-C.
int run(const Config& config, const RunOptions& options);
// Returns 1 if any line failed, and 130 after Ctrl-C.
int generate(const Config& config, const GenerateOptions& options);
void pull(const Config& config);
void tokenize(const Config& config, const TokenizeOptions& options);
void perplexity(Config config, const PerplexityOptions& options);
void info(const Config& config);
void bench(Config config, const BenchOptions& options);
void bench_attention(const Config& config, const BenchOptions& options);

}  // namespace weft::cli
