#include <fmt/core.h>

#include <algorithm>
#include <cstdio>
#include <functional>

#include "backend/gpu/device.h"
#include "base/error.h"
#include "base/host.h"

namespace weft::gpu {

// Puts an event on either side of each launch, and reads them only when it runs out of them.
class Device::Profile {
 public:
  explicit Profile(Device& device) : device_(device), timings_(kMostPending) {
    for (Timing& timing : timings_) timing = {device.make_event(), device.make_event()};
  }

  void begin() {
    if (pending_ == kMostPending) settle();
    device_.signal(timings_[pending_].begin);
  }

  void end(std::string_view name) {
    Timing& timing = timings_[pending_++];
    timing.name = name;
    device_.signal(timing.end);
  }

  void print() {
    settle();
    std::multimap<double, std::string_view, std::greater<>> longest_first;
    double all = 0;
    for (const auto& [name, total] : totals_) {
      longest_first.emplace(total.seconds, name);
      all += total.seconds;
    }
    fmt::print(stderr, "weft: {:<28}{:>10}{:>12}{:>10}{:>8}\n", "kernel", "launches", "ms",
               "us each", "share");
    for (const auto& [seconds, name] : longest_first) {
      const int64_t launches = totals_[name].launches;
      fmt::print(stderr, "weft: {:<28}{:>10}{:>12.3f}{:>10.1f}{:>7.1f}%\n", name, launches,
                 1e3 * seconds, 1e6 * seconds / static_cast<double>(launches), 100 * seconds / all);
    }
    totals_.clear();
  }

 private:
  static constexpr size_t kMostPending = 4096;

  struct Timing {
    Handle begin;
    Handle end;
    std::string_view name;
  };

  struct Total {
    int64_t launches = 0;
    double seconds = 0;
  };

  void settle() {
    device_.finish();
    for (const Timing& timing : std::span(timings_).first(pending_)) {
      Total& total = totals_[timing.name];
      ++total.launches;
      total.seconds += device_.seconds_between(timing.begin, timing.end);
    }
    pending_ = 0;
  }

  Device& device_;
  std::vector<Timing> timings_;
  size_t pending_ = 0;
  std::map<std::string_view, Total> totals_;
};

bool wants_profile() {
  const std::string_view wanted = environment_variable("WEFT_GPU_PROFILE");
  if (!wanted.empty() && wanted != "0" && wanted != "1") {
    fail("WEFT_GPU_PROFILE is '{}', but must be 0 or 1", wanted);
  }
  return wanted == "1";
}

void Device::start_profile() {
  info_.has_graphs = false;
  info_.overlaps_launches = false;
  profile_ = std::make_shared<Profile>(*this);
}

void Device::print_profile() {
  if (profile_) profile_->print();
}

void Device::before_launch() {
  if (profile_) profile_->begin();
}

void Device::count_launch(std::string_view name) {
  if (profile_) profile_->end(name);
  ++launches_[name];
}

}  // namespace weft::gpu
