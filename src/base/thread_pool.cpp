#include "base/thread_pool.h"

#include <chrono>
#include <system_error>

#include "base/error.h"
#include "base/host.h"
#include "base/stopwatch.h"

namespace weft {
namespace {

// Long enough to bridge the gap between two steps, since waking a thread costs tens of
// microseconds.
constexpr auto kSpinTime = std::chrono::microseconds(500);

// Spins until `done` or kSpinTime. It yields now and then, in case the thread that it waits for
// needs this core.
template <class Done>
bool spin_until(const Done& done) {
  const auto deadline = std::chrono::steady_clock::now() + kSpinTime;
  do {
    for (int i = 0; i < 1000; ++i) {
      if (done()) return true;
#if defined(__x86_64__)
      __builtin_ia32_pause();
#endif
    }
    std::this_thread::yield();
  } while (std::chrono::steady_clock::now() < deadline);
  return false;
}

}  // namespace

ThreadPool::ThreadPool(int threads)
    : spins_(threads <= usable_hardware_threads()), ranges_(threads) {
  try {
    for (int thread = 1; thread < threads; ++thread) {
      workers_.emplace_back(&ThreadPool::work, this, thread);
    }
  } catch (const std::system_error& error) {
    stop();
    fail("cannot start {} threads ({}); ask for fewer", threads, error.what());
  }
}

ThreadPool::~ThreadPool() { stop(); }

void ThreadPool::stop() {
  stopping_ = true;
  ++generation_;
  generation_.notify_all();
  for (std::thread& worker : workers_) worker.join();
}

void ThreadPool::run(int count, const void* context, Call call) {
  if (!tally_ || count <= 1) return share(count, context, call);
  const Stopwatch stopwatch;
  share(count, context, call);
  tally_->seconds += stopwatch.seconds();
  tally_->tasks += count;
}

void ThreadPool::share(int count, const void* context, Call call) {
  if (count <= 1 || workers_.empty()) {
    for (int task = 0; task < count; ++task) call(context, task, 0);
    return;
  }
  // A late worker may claim a task as soon as its cursor is stored, so those come last.
  context_ = context;
  call_ = call;
  unfinished_.store(count, std::memory_order_relaxed);
  for (int thread = 0; thread < size(); ++thread) {
    const uint64_t begin = int64_t{count} * thread / size();
    const uint64_t end = int64_t{count} * (thread + 1) / size();
    ranges_[thread].cursor.store(end << 32 | begin, std::memory_order_release);
  }
  ++generation_;
  generation_.notify_all();

  drain(0);
  if (spins_ && spin_until([&] { return unfinished_.load(std::memory_order_acquire) == 0; }))
    return;
  while (const int left = unfinished_.load()) unfinished_.wait(left);
}

void ThreadPool::drain(int thread) {
  const auto has_task = [](uint64_t cursor) {
    return static_cast<uint32_t>(cursor) < cursor >> 32;
  };
  int finished = 0;
  for (int i = 0; i < size(); ++i) {
    std::atomic<uint64_t>& cursor = ranges_[(thread + i) % size()].cursor;
    while (has_task(cursor.load(std::memory_order_relaxed))) {
      const uint64_t claim = cursor.fetch_add(1, std::memory_order_acquire);
      if (!has_task(claim)) break;
      call_(context_, static_cast<int>(static_cast<uint32_t>(claim)), thread);
      ++finished;
    }
  }
  if (finished > 0 && unfinished_.fetch_sub(finished) == finished) unfinished_.notify_one();
}

void ThreadPool::work(int thread) {
  uint32_t seen = 0;
  while (true) {
    if (!spins_ || !spin_until([&] { return generation_.load() != seen; })) generation_.wait(seen);
    seen = generation_.load();
    if (stopping_) return;
    drain(thread);
  }
}

}  // namespace weft
