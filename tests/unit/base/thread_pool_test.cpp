#include "base/thread_pool.h"

#include <gtest/gtest.h>

#include <chrono>
#include <latch>
#include <set>

namespace weft {
namespace {

// Far longer than threads spin before they sleep.
void outlast_spinning() { std::this_thread::sleep_for(std::chrono::milliseconds(20)); }

bool runs_each_task_once(ThreadPool& pool, int count) {
  std::vector<std::atomic<int>> runs(count);
  pool.for_each(count, [&](int task, int) { ++runs[task]; });
  for (const std::atomic<int>& times : runs) {
    if (times != 1) return false;
  }
  return true;
}

// Each task waits for all the others, so this returns only if every thread takes one.
std::set<int> threads_that_meet(ThreadPool& pool) {
  std::latch all_here(pool.size());
  std::vector<int> threads(pool.size());
  pool.for_each(pool.size(), [&](int task, int thread) {
    threads[task] = thread;
    all_here.arrive_and_wait();
  });
  return {threads.begin(), threads.end()};
}

TEST(ThreadPool, RunsEachTaskOnce) {
  for (const int threads : {1, 2, 3, 7}) {
    ThreadPool pool(threads);
    EXPECT_EQ(pool.size(), threads);
    for (const int count : {0, 1, 2, 3, 6, 7, 8, 100, 10'007}) {
      EXPECT_TRUE(runs_each_task_once(pool, count)) << count << " tasks on " << threads;
    }
  }
}

TEST(ThreadPool, AJobSeesAllThatTheOneBeforeItWrote) {
  ThreadPool pool(3);
  std::vector<int> before(9);
  std::vector<int> after(9);
  for (int job = 1; job <= 20'000; ++job) {
    const int count = 2 + job % 8;
    pool.for_each(count, [&](int task, int) {
      for (int i = task; i < 9; i += count) after[i] = before[(i + 1) % 9] + 1;
    });
    ASSERT_EQ(after, std::vector(9, job));
    std::swap(before, after);
  }
}

TEST(ThreadPool, WorksWithMoreThreadsThanCores) {
  ThreadPool pool(static_cast<int>(std::thread::hardware_concurrency()) + 14);
  EXPECT_FALSE(pool.spins());
  EXPECT_TRUE(ThreadPool(1).spins());
  for (int job = 0; job < 200; ++job) ASSERT_TRUE(runs_each_task_once(pool, job));
}

TEST(ThreadPool, EveryThreadWakesAfterSleepingAndHasItsOwnNumber) {
  ThreadPool pool(4);
  for (int job = 0; job < 3; ++job) {
    EXPECT_EQ(threads_that_meet(pool), (std::set{0, 1, 2, 3}));
    outlast_spinning();
  }
}

TEST(ThreadPool, AJobEndsOnlyWhenItsSlowestTaskHas) {
  ThreadPool pool(2);
  std::latch both_here(2);
  std::atomic<bool> slow_task_done = false;
  pool.for_each(2, [&](int, int thread) {
    both_here.arrive_and_wait();
    if (thread == 0) return;
    outlast_spinning();
    slow_task_done = true;
  });
  EXPECT_TRUE(slow_task_done);
}

TEST(ThreadPool, OthersTakeOverTheTasksBehindOneThatIsHeldUp) {
  ThreadPool pool(2);
  std::latch others_done(9);
  std::atomic<int> finished = 0;
  pool.for_each(10, [&](int task, int) {
    task == 0 ? others_done.wait() : others_done.count_down();
    ++finished;
  });
  EXPECT_EQ(finished, 10);
}

}  // namespace
}  // namespace weft
