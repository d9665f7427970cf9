#include "timing.h"

#include <algorithm>
#include <cmath>

#include "base/arithmetic.h"
#include "base/error.h"
#include "base/stopwatch.h"

namespace weft::bench {
namespace {

constexpr double kBytesPastCache = 256e6;
// A step should last long enough to hide its own upload and launch, even on the fastest GPU.
constexpr double kStepSeconds = 1e-3;
constexpr double kFastBytesPerSecond = 3e12;
constexpr double kFastFlops = 6e14;
constexpr int kMostRepeats = 128;
constexpr size_t kMostFloatsChecked = 1 << 18;

}  // namespace

uint64_t new_graph_key() {
  static uint64_t last = 0;
  return ++last;
}

Timing time_steps(Backend& backend, int steps, const std::function<StepTicket(int)>& enqueue,
                  std::vector<TokenId>* chosen) {
  const auto finish = [&](StepTicket ticket) {
    for (const Token& token : backend.wait(ticket)) {
      if (token.id == kNoToken) fail("a step chose no token: its logits are not numbers");
      if (chosen) chosen->push_back(token.id);
    }
  };
  std::vector<double> seconds;
  StepTicket running = enqueue(0);
  Stopwatch stopwatch;
  for (int step = 0; step < kWarmSteps + steps; ++step) {
    const StepTicket next = enqueue(step + 1);
    finish(std::exchange(running, next));
    if (step >= kWarmSteps) seconds.push_back(stopwatch.seconds());
    stopwatch = {};
  }
  finish(running);
  std::ranges::sort(seconds);
  return {seconds[seconds.size() / 2], seconds.front(), seconds.back()};
}

int copies_past_cache(const Options& options, double bytes) {
  return options.tiny ? 2 : static_cast<int>(std::ceil(kBytesPastCache / bytes));
}

Timing time_operation(Backend& backend, const Options& options, const OwnedStep& step,
                      const Work& work, int copies, const std::function<void(int)>& run) {
  const double floor = std::max(work.bytes / kFastBytesPerSecond, work.flops / kFastFlops);
  const int wanted = static_cast<int>(std::clamp<double>(kStepSeconds / floor, 1, kMostRepeats));
  const int repeats = !backend.is_gpu() ? 1 : options.tiny ? copies : round_up(wanted, copies);
  const int steps = floor * repeats > 4 * kStepSeconds ? std::min(options.steps, 3) : options.steps;
  const StepInput input = step.input(new_graph_key());
  const Timing all = time_steps(backend, steps, [&](int index) {
    backend.begin_step(input);
    for (int repeat = 0; repeat < repeats; ++repeat) run((index * repeats + repeat) % copies);
    return backend.end_step();
  });
  return {all.median / repeats, all.least / repeats, all.most / repeats};
}

std::vector<float> read_checked(Backend& backend, const Buffer& buffer, size_t count) {
  std::vector<float> values(std::min(count, kMostFloatsChecked));
  backend.read(buffer, values);
  if (!std::ranges::all_of(values, [](float value) { return std::isfinite(value); })) {
    fail("a result is not finite, so its time would mean nothing");
  }
  if (std::ranges::all_of(values, [](float value) { return value == 0; })) {
    fail("a result is all zeros, so its time would mean nothing");
  }
  return values;
}

}  // namespace weft::bench
