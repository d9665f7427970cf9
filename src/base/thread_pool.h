#pragma once

#include <atomic>
#include <cstdint>
#include <thread>
#include <vector>

namespace weft {

// Runs the tasks of one operation at a time, on the calling thread and size() - 1 workers.
//
// Each thread starts on its own run of consecutive tasks, which keeps its reads sequential, and
// then takes from the others'. An operation ends when its tasks are done, so a slow or
// descheduled worker holds up no more than the task that it has taken. Workers spin between the
// operations of a step and sleep soon after the last. With more threads than the process may run
// at once, none spins.
class ThreadPool {
 public:
  explicit ThreadPool(int threads);
  ThreadPool(const ThreadPool&) = delete;
  ~ThreadPool();

  int size() const { return static_cast<int>(ranges_.size()); }
  bool spins() const { return spins_; }

  // Of the calls of for_each that had more than one task.
  struct Tally {
    double seconds = 0;
    int64_t tasks = 0;
  };
  // Adds to `tally` from now on. Null stops that.
  void keep_tally(Tally* tally) { tally_ = tally; }

  // Calls body(task, thread) once for each task in [0, count). `body` must not throw.
  template <class Body>
  void for_each(int count, const Body& body) {
    run(count, &body, [](const void* context, int task, int thread) {
      (*static_cast<const Body*>(context))(task, thread);
    });
  }

 private:
  using Call = void (*)(const void* context, int task, int thread);

  // The end in the high half and the next task in the low, so that one addition claims a task.
  struct alignas(64) Range {
    std::atomic<uint64_t> cursor{0};
  };

  void run(int count, const void* context, Call call);
  void share(int count, const void* context, Call call);
  void drain(int thread);
  void work(int thread);
  void stop();

  bool spins_;
  Tally* tally_ = nullptr;
  std::vector<Range> ranges_;
  std::vector<std::thread> workers_;
  alignas(64) std::atomic<uint32_t> generation_{0};
  std::atomic<bool> stopping_{false};
  const void* context_ = nullptr;
  Call call_ = nullptr;
  alignas(64) std::atomic<int> unfinished_{0};
};

}  // namespace weft
