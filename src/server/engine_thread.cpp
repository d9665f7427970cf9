#include "server/engine_thread.h"

namespace weft {

EngineThread::EngineThread(EngineCore& engine, Metrics& metrics, Executor in_order, Task on_failure)
    : engine_(engine), metrics_(metrics), in_order_(std::move(in_order)) {
  thread_ = std::jthread([this, on_failure = std::move(on_failure)](const std::stop_token& stop) {
    try {
      run(stop);
    } catch (...) {
      failure_ = std::current_exception();
      on_failure();
    }
  });
}

void EngineThread::submit(Submission submission) {
  {
    const std::lock_guard lock(mutex_);
    submissions_.push_back(std::move(submission));
  }
  submitted_.notify_one();
}

void EngineThread::stop() {
  thread_ = {};
  if (failure_) std::rethrow_exception(failure_);
}

void EngineThread::run(const std::stop_token& stop) {
  while (!stop.stop_requested()) {
    take_submissions(stop);
    cancel_abandoned();
    if (!engine_.idle()) step();
  }
}

void EngineThread::take_submissions(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  submitted_.wait(lock, stop, [this] { return !submissions_.empty() || !engine_.idle(); });
  std::vector<Submission> taken = std::exchange(submissions_, {});
  lock.unlock();

  for (Submission& submission : taken) {
    int first_index = 0;
    for (PreparedJob& prepared : submission.jobs) {
      const int replies = static_cast<int>(prepared.size());
      RunningJob& job = jobs_[engine_.submit(std::move(prepared))];
      job.recipient = submission.recipient;
      job.first_index = first_index;
      job.unfinished = replies;
      job.records.assign(replies, {.since_arrival = submission.since_arrival});
      first_index += replies;
    }
  }
}

void EngineThread::cancel_abandoned() {
  for (auto next = jobs_.begin(); next != jobs_.end();) {
    const auto& [id, job] = *next++;
    if (job.recipient->has_left()) deliver(engine_.cancel(id));
  }
}

void EngineThread::step() {
  const Stopwatch stopwatch;
  std::vector<ReplyUpdate> updates = engine_.step();
  metrics_.count_step(stopwatch.seconds(), engine_.step_counts());
  deliver(std::move(updates));
}

// The metrics come first, so that a client which has its answer finds it counted.
void EngineThread::deliver(std::vector<ReplyUpdate> updates) {
  const Scheduler& scheduler = engine_.scheduler();
  metrics_.set_load(scheduler.running(), scheduler.preemptions(), engine_.cache());
  std::vector<Task> tasks;
  for (ReplyUpdate& update : updates) {
    const auto found = jobs_.find(update.id);
    RunningJob& job = found->second;
    metrics_.count_output(update, job.records[update.index]);
    if (update.finish != FinishReason::None) --job.unfinished;
    update.index += job.first_index;
    if (Task task = job.recipient->take(std::move(update))) tasks.push_back(std::move(task));
    if (job.unfinished == 0) jobs_.erase(found);
  }
  if (tasks.empty()) return;
  // All at once, since each waking of another thread takes a core from the model.
  in_order_([tasks = std::move(tasks)] {
    for (const Task& task : tasks) task();
  });
}

}  // namespace weft
