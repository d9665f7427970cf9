#include "backend/cpu/ceilings.h"

#include <algorithm>
#include <cstring>
#include <numeric>

#include "base/host.h"
#include "base/memory.h"
#include "base/stopwatch.h"

namespace weft::cpu {
namespace {

constexpr int kTries = 5;
constexpr int kPeakRounds = 2'000'000;
constexpr size_t kReadBytes = size_t{1} << 30;  // Far more than any cache holds.

template <class Work>
double best_rate(ThreadPool& pool, const Work& work) {
  std::vector<double> amounts(pool.size());
  double best = 0;
  for (int attempt = 0; attempt < kTries; ++attempt) {
    const Stopwatch stopwatch;
    pool.for_each(pool.size(), [&](int task, int) { amounts[task] = work(task); });
    best = std::max(best, std::reduce(amounts.begin(), amounts.end()) / stopwatch.seconds());
  }
  return best;
}

double read_bandwidth(const PeakLoops& loops, ThreadPool& pool) {
  const size_t bytes = std::min(kReadBytes, available_memory() / 2);
  const size_t share = std::max<size_t>(bytes / pool.size() >> 16, 1) << 16;
  const LazyMemory memory(share * pool.size());
  pool.for_each(pool.size(),
                [&](int task, int) { std::memset(memory.data() + task * share, 1, share); });
  double best = 0;
  for (const int streams : {1, 4, 8}) {
    best = std::max(best, best_rate(pool, [&](int task) {
                      return loops.read({memory.data() + task * share, share}, streams);
                    }));
  }
  return best;
}

}  // namespace

Ceilings measure_ceilings(const PeakLoops& loops, ThreadPool& pool) {
  const auto peak = [&](double (*loop)(int)) {
    return best_rate(pool, [&](int) { return loop(kPeakRounds); });
  };
  return {read_bandwidth(loops, pool), peak(loops.int8), peak(loops.bf16), peak(loops.f32)};
}

}  // namespace weft::cpu
