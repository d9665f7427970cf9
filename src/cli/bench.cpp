#include <fmt/format.h>

#include <chrono>
#include <cmath>
#include <numeric>
#include <random>

#include "base/arithmetic.h"
#include "base/error.h"
#include "base/host.h"
#include "base/json.h"
#include "base/memory.h"
#include "engine/runner.h"
#include "formats/locate.h"
#include "terminal.h"

namespace weft::cli {
namespace {

// Sequences of random tokens that advance together.
class Streams {
 public:
  Streams(Runner& runner, int count, int length, int vocabulary)
      : runner_(runner), sequences_(count) {
    std::minstd_rand random(1);  // NOLINT(bugprone-random-generator-seed): runs should match
    for (Sequence& sequence : sequences_) {
      sequence.tokens.resize(length);
      for (TokenId& token : sequence.tokens) token = static_cast<TokenId>(random() % vocabulary);
    }
  }

  void rewind(int position) {
    for (Sequence& sequence : sequences_) sequence.computed = position;
  }

  // Adds `tokens` to every stream, in full steps, with logits for the last of each.
  void advance(int tokens) {
    std::vector<Chunk> chunks;
    int room = runner_.plan().limits.max_rows;
    for (Sequence& sequence : sequences_) {
      sequence.first_output = sequence.computed + tokens;
      for (int left = tokens; left > 0;) {
        chunks.push_back({&sequence, std::min(left, room)});
        left -= chunks.back().tokens;
        room -= chunks.back().tokens;
        if (room > 0) continue;
        runner_.run(std::exchange(chunks, {}));
        room = runner_.plan().limits.max_rows;
      }
    }
    if (!chunks.empty()) runner_.run(chunks);
  }

  // Tokens a second, over all streams.
  double time(int steps, int tokens_each) {
    const auto start = std::chrono::steady_clock::now();
    for (int step = 0; step < steps; ++step) advance(tokens_each);
    const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
    return 1.0 * steps * tokens_each * sequences_.size() / elapsed.count();
  }

 private:
  Runner& runner_;
  std::vector<Sequence> sequences_;
};

struct Rates {
  std::vector<double> samples;

  double mean() const { return std::reduce(samples.begin(), samples.end()) / samples.size(); }
  double deviation() const {
    double squares = 0;
    for (const double sample : samples) squares += std::pow(sample - mean(), 2);
    return std::sqrt(squares / std::max<size_t>(samples.size() - 1, 1));
  }

  std::string json(std::string_view name) const {
    if (samples.empty())
      return fmt::format("\"{0}_tokens_per_second\":null,\"{0}_stddev\":null", name);
    return fmt::format("\"{0}_tokens_per_second\":{1},\"{0}_stddev\":{2}", name, mean(),
                       deviation());
  }
  std::string line(std::string_view name) const {
    if (samples.empty()) return "";
    return fmt::format("{:<12}{:9.2f} +/- {:.2f} tokens/s\n", name, mean(), deviation());
  }
};

}  // namespace

// One stream is measured as llama-bench does: prefill and decode each start from the depth. With
// more, decode follows the prompts, as in llama-batched-bench.
void bench(Config config, const BenchOptions& options) {
  in_range("--prompt", options.prompt, 0, kMaxContext);
  in_range("--generate", options.generate, 0, kMaxContext);
  in_range("--depth", options.depth, 0, kMaxContext);
  in_range("--streams", options.streams, 1, 4096);
  in_range("--repetitions", options.repetitions, 1, 1000);
  if (options.prompt + options.generate == 0) fail("--prompt and --generate are both 0");
  const int decode_from = options.depth + (options.streams > 1 ? options.prompt : 0);
  const int length = std::max(options.depth + options.prompt, decode_from + options.generate);
  config.max_batch_size = options.streams;
  config.max_num_tokens = std::max(config.max_num_tokens, options.streams);

  std::unique_ptr<Backend> backend = open_backend(config);
  const Checkpoint checkpoint(locate_model(config.model, config.on_download));
  Runner runner(checkpoint, config, std::move(backend));
  const LoadPlan& plan = runner.plan();
  const int64_t slots = int64_t{options.streams} * ceil_div(length, kPageTokens);
  if (length > plan.context()) {
    fail("the benchmark needs a context of {} tokens, but it holds {}", length, plan.context());
  }
  if (slots > plan.slots) {
    fail("not enough memory: the streams need a cache of {}, and it may take {}",
         format_bytes(slots * plan.slot_bytes), format_bytes(plan.slots * plan.slot_bytes));
  }

  Streams streams(runner, options.streams, length, checkpoint.spec().vocabulary);
  streams.advance(options.depth);
  streams.advance(std::clamp(options.prompt, 1,
                             std::max(1, plan.limits.max_rows / options.streams)));  // Warm-up.
  Rates prefill;
  Rates decode;
  for (int repetition = 1; repetition <= options.repetitions; ++repetition) {
    streams.rewind(options.depth);
    if (options.prompt > 0) prefill.samples.push_back(streams.time(1, options.prompt));
    streams.rewind(decode_from);
    if (options.generate > 0) decode.samples.push_back(streams.time(options.generate, 1));
    progress_bar().show("measuring", 1.0 * repetition / options.repetitions, "");
  }

  if (!options.json) {
    return write_output(fmt::format("{}{}peak memory {:>9}\n", prefill.line("prefill"),
                                    decode.line("decode"), format_bytes(peak_memory())));
  }
  write_output(
      fmt::format("{{\"device\":{},\"prompt\":{},\"generate\":{},\"depth\":{},\"streams\":{},{},{},"
                  "\"cache_bytes\":{},\"peak_memory_bytes\":{}}}\n",
                  quote_json(runner.backend().description()), options.prompt, options.generate,
                  options.depth, options.streams, prefill.json("prefill"), decode.json("decode"),
                  slots * plan.slot_bytes, peak_memory()));
}

}  // namespace weft::cli
