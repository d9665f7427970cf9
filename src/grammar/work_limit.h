#pragma once

#include <chrono>
#include <cstddef>
#include <new>

namespace weft {

// While one exists, XGrammar's work on this thread is limited.
//
// XGrammar cannot be interrupted, and one mask of an ambiguous grammar can take it minutes. But its
// parser allocates for every dozen states that it queues. So the build sends its allocations here,
// and past a limit they fail. Whatever object was at work must then be thrown away.
class WorkLimit {
 public:
  struct Exceeded : std::bad_alloc {};

  WorkLimit(double processor_seconds, size_t allocation_bytes);
  WorkLimit(const WorkLimit&) = delete;
  WorkLimit& operator=(const WorkLimit&) = delete;
  ~WorkLimit();

  double seconds_used() const;
  size_t largest_allocation() const { return largest_allocation_; }

  // Throws Exceeded, but only once, because unwinding may allocate.
  void check(size_t allocation);

 private:
  double seconds_;
  size_t allocation_bytes_;
  double start_;
  std::chrono::steady_clock::time_point next_look_;
  size_t largest_allocation_ = 0;
};

}  // namespace weft
