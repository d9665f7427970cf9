#pragma once

#include <condition_variable>
#include <exception>
#include <functional>
#include <map>
#include <mutex>
#include <thread>

#include "engine/engine_core.h"
#include "server/metrics.h"

namespace weft {

using Task = std::function<void()>;
using Executor = std::function<void(Task)>;

// Whoever waits for some replies. It is called between steps, so it must be quick.
class Recipient {
 public:
  virtual ~Recipient() = default;

  // Once this is true, its replies are cancelled before the next step.
  virtual bool has_left() const = 0;
  // Indices run on from one job to the next. Each reply's last update has a finish. Returns what
  // is left to do on another thread, or null. Such tasks run in order, and must not throw.
  virtual Task take(ReplyUpdate update) = 0;
};

struct Submission {
  std::vector<PreparedJob> jobs;
  std::shared_ptr<Recipient> recipient;
  Stopwatch since_arrival;
};

// The one thread that steps the engine.
class EngineThread {
 public:
  // `in_order` runs the recipients' tasks. If the engine throws, the thread calls `on_failure` and
  // ends.
  EngineThread(EngineCore& engine, Metrics& metrics, Executor in_order, Task on_failure);

  // Any thread may call it.
  void submit(Submission submission);
  // Waits for the step under way, and throws what the engine threw, if anything.
  void stop();

 private:
  struct RunningJob {
    std::shared_ptr<Recipient> recipient;
    int first_index = 0;
    int unfinished = 0;
    std::vector<ReplyRecord> records;
  };

  void run(const std::stop_token& stop);
  void take_submissions(const std::stop_token& stop);
  void cancel_abandoned();
  void step();
  void deliver(std::vector<ReplyUpdate> updates);

  EngineCore& engine_;
  Metrics& metrics_;
  Executor in_order_;
  std::map<RequestId, RunningJob> jobs_;
  std::exception_ptr failure_;

  std::mutex mutex_;
  std::condition_variable_any submitted_;
  std::vector<Submission> submissions_;
  std::jthread thread_;
};

}  // namespace weft
