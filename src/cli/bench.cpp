#include <fmt/format.h>

#include <cmath>
#include <numeric>
#include <random>

#include "base/error.h"
#include "base/host.h"
#include "base/json.h"
#include "base/memory.h"
#include "base/stopwatch.h"
#include "engine/runner.h"
#include "profile_report.h"
#include "terminal.h"

namespace weft::cli {
namespace {

// Sequences of random tokens that advance together.
class Streams {
 public:
  Streams(Runner& runner, int count, int length) : runner_(runner), sequences_(count) {
    std::minstd_rand random(1);  // NOLINT(bugprone-random-generator-seed): runs should match
    const int vocabulary = runner.plan().spec.vocabulary;
    for (Sequence& sequence : sequences_) {
      sequence.tokens.resize(length);
      for (TokenId& token : sequence.tokens) token = static_cast<TokenId>(random() % vocabulary);
      need_room(runner.cache().open(sequence.cache, {}, 1));
    }
  }

  // Goes on from where `from` stands, and leaves it there.
  Streams(const Streams& from) : runner_(from.runner_), sequences_(from.sequences_.size()) {
    for (size_t i = 0; i < sequences_.size(); ++i) {
      sequences_[i].tokens = from.sequences_[i].tokens;
      need_room(runner_.cache().fork(sequences_[i].cache, from.sequences_[i].cache, 1));
    }
  }

  ~Streams() {
    for (Sequence& sequence : sequences_) runner_.cache().close(sequence.cache, sequence.tokens);
  }

  // Adds `tokens` to every stream, in full steps, with logits for the last of each.
  void advance(int tokens) {
    int room = runner_.plan().limits.max_rows;
    for (Sequence& sequence : sequences_) {
      sequence.next_output = sequence.cache.history() + tokens;
      while (sequence.cache.capacity() < sequence.next_output) {
        const int end = std::min(sequence.next_output, sequence.cache.history() + room);
        need_room(runner_.cache().grow(sequence.cache, end));
        batch_.push_back(&sequence);
        room -= sequence.rows();
        if (room > 0) continue;
        run_batch();
        room = runner_.plan().limits.max_rows;
      }
    }
    if (!batch_.empty()) run_batch();
  }

  void wait() {
    if (running_) runner_.finish(*std::exchange(running_, {}));
  }

  // Tokens a second, over all streams.
  double time(int steps, int tokens_each) {
    const Stopwatch stopwatch;
    for (int step = 0; step < steps; ++step) advance(tokens_each);
    wait();
    return 1.0 * steps * tokens_each * sequences_.size() / stopwatch.seconds();
  }

 private:
  void need_room(bool found) const {
    if (found) return;
    fail("not enough memory: the streams need more cache than the {} that it may take",
         format_bytes(runner_.plan().cache_bytes));
  }

  // As in the engine, a step is queued while the one before it runs, if the plan allows.
  void run_batch() {
    const StartedStep step = runner_.start(batch_);
    wait();
    running_ = step;
    if (!runner_.plan().overlaps_steps) wait();
    for (Sequence* one : batch_) runner_.cache().commit(one->cache, {}, one->cache.capacity());
    batch_.clear();
  }

  Runner& runner_;
  std::vector<Sequence*> batch_;
  std::vector<Sequence> sequences_;
  std::optional<StartedStep> running_;
};

struct Rates {
  std::vector<double> samples;
  std::optional<ProfileReport> report;

  double mean() const { return std::reduce(samples.begin(), samples.end()) / samples.size(); }
  double deviation() const {
    double squares = 0;
    for (const double sample : samples) squares += std::pow(sample - mean(), 2);
    return std::sqrt(squares / std::max<size_t>(samples.size() - 1, 1));
  }

  std::string json(std::string_view name) const {
    if (samples.empty())
      return fmt::format("\"{0}_tokens_per_second\":null,\"{0}_stddev\":null", name);
    return fmt::format("\"{0}_tokens_per_second\":{1},\"{0}_stddev\":{2}{3}", name, mean(),
                       deviation(),
                       report ? fmt::format(",\"{}_profile\":{}", name, report->json()) : "");
  }
  std::string table(std::string_view name) const {
    return report ? "\n" + report->table(name) : "";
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
  // The one size that will be replayed.
  if (config.graphs.batch_sizes.empty() && config.graphs.max_batch_size == 0) {
    config.graphs.batch_sizes = {options.streams};
  }

  config = without_shortcuts(config);
  const ModelSet models(config);
  // A GPU refuses, which it should do before the long part.
  if (options.profile && models.backend().is_gpu()) models.backend().profile([] {});
  config = with_device_defaults(config, models.backend(), models.backend().free_memory());
  if (config.max_num_tokens < options.streams) config.max_num_tokens = options.streams;
  const LoadPlan plan = models.plan(config);
  if (length > plan.context) {
    fail("the benchmark needs a context of {} tokens, but it holds {}", length, plan.context);
  }
  const size_t cache_bytes = options.streams * plan.target.cache_bytes_for(length);
  if (cache_bytes > plan.target.cache_bytes) {
    fail("not enough memory: the streams need a cache of {}, and it may take {}",
         format_bytes(cache_bytes), format_bytes(plan.target.cache_bytes));
  }
  Runner runner(models.backend(), models.target(), plan.target);

  Streams at_depth(runner, options.streams, length);
  at_depth.time(1, options.depth);
  const int step_tokens = std::max(1, plan.target.limits.max_rows / options.streams);
  Streams{at_depth}.time(1, std::clamp(options.prompt, 1, step_tokens));  // Warm-up.
  Rates prefill;
  Rates decode;
  const auto repeat = [&](const auto& measure) {
    std::optional<Streams> streams(at_depth);
    if (options.prompt > 0) measure(prefill, *streams, 1, options.prompt);
    if (options.streams == 1) streams.emplace(at_depth);
    if (options.generate > 0) measure(decode, *streams, options.generate, 1);
  };
  for (int repetition = 1; repetition <= options.repetitions; ++repetition) {
    repeat([](Rates& rates, Streams& streams, int steps, int tokens) {
      rates.samples.push_back(streams.time(steps, tokens));
    });
    progress_bar().show("measuring", 1.0 * repetition / options.repetitions, "");
  }
  const size_t peak_bytes = peak_memory();  // Measuring the ceilings takes more.
  if (options.profile) {
    repeat([&](Rates& rates, Streams& streams, int steps, int tokens) {
      ProfileReport& report = rates.report.emplace();
      report.profile = models.backend().profile([&] {
        report.seconds = 1.0 * steps * tokens * options.streams / streams.time(steps, tokens);
      });
    });
  }

  if (!options.json) {
    return write_output(fmt::format("{}{}peak memory {:>9}\n{}{}", prefill.line("prefill"),
                                    decode.line("decode"), format_bytes(peak_bytes),
                                    prefill.table("prefill"), decode.table("decode")));
  }
  write_output(
      fmt::format("{{\"device\":{},\"prompt\":{},\"generate\":{},\"depth\":{},\"streams\":{},{},{},"
                  "\"cache_bytes\":{},\"peak_memory_bytes\":{},\"graph_steps\":{}}}\n",
                  quote_json(models.backend().description()), options.prompt, options.generate,
                  options.depth, options.streams, prefill.json("prefill"), decode.json("decode"),
                  cache_bytes, peak_bytes, runner.counts().replayed));
}

}  // namespace weft::cli
