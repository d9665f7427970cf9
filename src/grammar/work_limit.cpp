#include "grammar/work_limit.h"

#include <algorithm>
#include <ctime>

namespace weft {
namespace {

// The processor's clock is a system call, so it is read only this often.
constexpr std::chrono::milliseconds kLookInterval{2};

thread_local WorkLimit* active_limit = nullptr;

double thread_seconds() {
  timespec now{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
  return static_cast<double>(now.tv_sec) + static_cast<double>(now.tv_nsec) * 1e-9;
}

}  // namespace

WorkLimit::WorkLimit(double processor_seconds, size_t allocation_bytes)
    : seconds_(processor_seconds),
      allocation_bytes_(allocation_bytes),
      start_(thread_seconds()),
      next_look_(std::chrono::steady_clock::now() + kLookInterval) {
  active_limit = this;
}

WorkLimit::~WorkLimit() { active_limit = nullptr; }

double WorkLimit::seconds_used() const { return thread_seconds() - start_; }

void WorkLimit::check(size_t allocation) {
  largest_allocation_ = std::max(largest_allocation_, allocation);
  if (allocation <= allocation_bytes_) {
    const auto now = std::chrono::steady_clock::now();
    if (now < next_look_) return;
    next_look_ = now + kLookInterval;
    if (seconds_used() <= seconds_) return;
  }
  active_limit = nullptr;
  throw Exceeded();
}

extern "C" void* weft_xgrammar_new(size_t bytes) {
  if (active_limit) active_limit->check(bytes);
  return ::operator new(bytes);
}

}  // namespace weft
