// weft bench --attention: the attention kernels alone, with no model.

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <random>

#include "base/arithmetic.h"
#include "base/error.h"
#include "base/json.h"
#include "base/stopwatch.h"
#include "engine/model_set.h"
#include "terminal.h"

namespace weft::cli {
namespace {

constexpr int kQueryHeads = 16;
constexpr int kKvHeads = 4;
constexpr int kLongestPrompt = 32768;
constexpr double kLeastSeconds = 0.05;  // Of one measurement, so that its launch does not count.

// A causal prompt of random values, in the pages of one layer.
class AttendedPrompt {
 public:
  AttendedPrompt(Backend& backend, int tokens, int head_size)
      : backend_(backend), shape_{kQueryHeads, kKvHeads, head_size}, tokens_(tokens) {
    const size_t page_bytes = backend.page_bytes(shape_);
    for (int page = 0; page < ceil_div(tokens, kPageTokens); ++page) {
      pages_.push_back(page_at(page * page_bytes));
    }
    sequence_ = {.rows = tokens, .pages = pages_};
    pool_ = backend.allocate(pages_.size() * page_bytes);
    q_ = random_rows(kQueryHeads);
    out_ = random_rows(kQueryHeads);
    const auto k = random_rows(kKvHeads);
    const auto v = random_rows(kKvHeads);
    backend.begin_step(input());
    backend.run(op::RotateAndStore{.layer = 0,
                                   .shape = shape_,
                                   .q = q_.get(),
                                   .k = k.get(),
                                   .v = v.get(),
                                   .rotary_table = out_.get(),
                                   .pairs = 0,
                                   .pool = pool_.get()});
    backend.wait(backend.end_step());
  }

  // Only the unmasked half counts.
  double operations() const {
    const auto tokens = static_cast<double>(tokens_.size());
    return 2 * tokens * (tokens + 1) * shape_.heads * shape_.head_size;
  }

  double seconds_each(int times) {
    const Stopwatch stopwatch;
    const float scale = 1 / std::sqrt(static_cast<float>(shape_.head_size));
    backend_.begin_step(input());
    for (int i = 0; i < times; ++i)
      backend_.run(op::Attend{0, shape_, q_.get(), pool_.get(), scale, 0, out_.get()});
    backend_.wait(backend_.end_step());
    return stopwatch.seconds() / times;
  }

 private:
  StepInput input() const { return {.layers = 1, .tokens = tokens_, .sequences = {&sequence_, 1}}; }

  std::unique_ptr<Buffer> random_rows(int heads) {
    std::uniform_real_distribution<float> uniform(-2, 2);
    std::vector<float> values(tokens_.size() * heads * shape_.head_size);
    for (float& value : values) value = uniform(random_);
    return backend_.load_floats(values);
  }

  Backend& backend_;
  HeadShape shape_;
  std::vector<TokenId> tokens_;
  std::vector<PageId> pages_;
  StepSequence sequence_;
  std::minstd_rand random_{1};  // NOLINT(bugprone-random-generator-seed): runs should match
  std::unique_ptr<Buffer> pool_, q_, out_;
};

double median_teraflops(AttendedPrompt& prompt, int repetitions) {
  prompt.seconds_each(1);  // It may compile the kernel.
  const int times =
      static_cast<int>(std::clamp(kLeastSeconds / prompt.seconds_each(1), 1.0, 1000.0));
  std::vector<double> seconds(repetitions);
  for (double& one : seconds) one = prompt.seconds_each(times);
  std::ranges::sort(seconds);
  return 1e-12 * prompt.operations() / seconds[seconds.size() / 2];
}

}  // namespace

void bench_attention(const Config& config, const BenchOptions& options) {
  in_range("--prompt", options.prompt, 1, kLongestPrompt);
  in_range("--repetitions", options.repetitions, 1, 1000);
  const std::unique_ptr<Backend> backend = open_backend(config);
  if (!options.json) {
    write_output(
        fmt::format("{}\ncausal prefill of {} tokens, {} heads ({} KV)\nhead size    TFLOP/s\n",
                    backend->description(), options.prompt, kQueryHeads, kKvHeads));
  }
  std::vector<std::string> rates;
  for (const int head_size : {64, 80, 96, 128, 256, 512}) {
    AttendedPrompt prompt(*backend, options.prompt, head_size);
    const double rate = median_teraflops(prompt, options.repetitions);
    rates.push_back(fmt::format("\"{}\":{}", head_size, rate));
    if (!options.json) write_output(fmt::format("{:>9} {:>10.4g}\n", head_size, rate));
  }
  if (!options.json) return;
  write_output(fmt::format("{{\"device\":{},\"prompt\":{},\"teraflops_by_head_size\":{{{}}}}}\n",
                           quote_json(backend->description()), options.prompt,
                           fmt::join(rates, ",")));
}

}  // namespace weft::cli
