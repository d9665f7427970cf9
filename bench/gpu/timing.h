#pragma once

#include <functional>
#include <vector>

#include "backend/backend.h"
#include "options.h"
#include "paged_batch.h"

namespace weft::bench {

// In seconds.
struct Timing {
  double median = 0;
  double least = 0;
  double most = 0;
};

// The least that something must do, from which its rates follow.
struct Work {
  double tokens = 0;
  double bytes = 0;
  double flops = 0;
};

// Steps that are run and not timed. A back end may record its graph in any of them.
inline constexpr int kWarmSteps = 2;

uint64_t new_graph_key();

// Runs kWarmSteps + steps + 1 steps, with the next always queued, as the engine has it. A step's
// time is from the end of the one before to its own. Appends the tokens chosen to `chosen`.
Timing time_steps(Backend& backend, int steps, const std::function<StepTicket(int)>& enqueue,
                  std::vector<TokenId>* chosen = nullptr);

// How many copies of an input of this size push one another out of any GPU's L2 cache.
int copies_past_cache(const Options& options, double bytes);

// The time of one operation, from steps that repeat it in a graph. run(copy) queues it on one of
// `copies` inputs, which take turns.
Timing time_operation(Backend& backend, const Options& options, const OwnedStep& step,
                      const Work& work, int copies, const std::function<void(int)>& run);

// The front of a result. Fails unless it is finite and not all zeros.
std::vector<float> read_checked(Backend& backend, const Buffer& buffer, size_t count);

}  // namespace weft::bench
