// Stands in for the runtime, with a host thread for each of a block's few threads. With STRICT, all
// of them must come to the same barrier, as in SYCL. Without it barriers do nothing, which is what
// they mean to kernels whose threads share no data.
#pragma once

#include <algorithm>
#include <array>
#include <barrier>
#include <cstdio>
#include <cstdlib>
#include <thread>
#include <vector>

#define __global__
#define __device__
#define WEFT_KERNEL(...) model::Run() << [&]()
#define __syncthreads() model::meet(__COUNTER__, false)
#define __syncthreads_or(...) model::meet(__COUNTER__, (__VA_ARGS__))

inline thread_local struct {
  unsigned x;
} threadIdx;

namespace weft_port {
auto value_if(bool is_wanted, const auto& compute) {
  return is_wanted ? compute() : decltype(compute()){};
}
}  // namespace weft_port

namespace model {

inline constexpr int kThreads = 4;
inline constexpr int kEnd = -1;

struct Run {
  void operator<<(const auto& body) const { body(); }
};

inline bool meet(int place, bool vote) {
#ifdef STRICT
  static std::barrier all(kThreads);
  static std::array<int, kThreads> places;
  static std::array<bool, kThreads> votes;
  places[threadIdx.x] = place;
  votes[threadIdx.x] = vote;
  all.arrive_and_wait();
  if (std::ranges::count(places, place) != kThreads) {
    std::puts("threads are at different barriers");
    std::fflush(stdout);
    std::_Exit(1);
  }
  vote = std::ranges::count(votes, true) > 0;
  all.arrive_and_wait();
#endif
  return vote;
}

// Prints what each thread leaves in its word.
inline void launch(const char* name, void (*kernel)(unsigned*, int)) {
  std::printf("%s:", name);
  for (int n = 0; n <= kThreads; ++n) {
    std::array<unsigned, kThreads> words{1, 2, 3, 4};
    std::vector<std::jthread> threads;
    for (unsigned x = 0; x < kThreads; ++x) {
      threads.emplace_back([&, x] {
        threadIdx.x = x;
        kernel(words.data(), n);
        meet(kEnd, false);
      });
    }
    threads.clear();
    for (const unsigned word : words) std::printf(" %u", word);
  }
  std::puts("");
}

}  // namespace model
