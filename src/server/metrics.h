#pragma once

#include <memory>
#include <optional>
#include <string>

#include "base/stopwatch.h"
#include "cache/kv_cache.h"
#include "engine/load_plan.h"
#include "engine/step_counts.h"
#include "weft/engine.h"

namespace weft {

// What has been counted of one reply.
struct ReplyRecord {
  Stopwatch since_arrival;
  std::optional<double> last_token_seconds;
  int drafted_tokens = 0;
  int accepted_tokens = 0;
};

// The figures behind /metrics. Any thread may call it, and no call waits for a step.
class Metrics {
 public:
  explicit Metrics(const ModelPlan& plan);
  ~Metrics();

  void count_step(double seconds, const StepCounts& totals);
  void count_output(const Output& output, ReplyRecord& record);
  void count_response(int status);
  // Only the thread that steps the engine may read its cache.
  void set_load(int running, int64_t preemptions, const KvCache& cache);

  // In Prometheus's text format. `in_flight` counts the running replies and those that wait.
  std::string text(int in_flight);

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace weft
