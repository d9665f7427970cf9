#pragma once

#include <string>

#include "backend/cpu/resources.h"
#include "base/stopwatch.h"
#include "base/thread_pool.h"

namespace weft::cpu {

// Times operations, and works out the least that each had to read and multiply.
class Profiler {
 public:
  Profiler(const Kernels& kernels, ThreadPool& pool, const Backend& backend,
           const Ceilings& ceilings);
  Profiler(const Profiler&) = delete;
  ~Profiler() { pool_.keep_tally(nullptr); }

  template <class Op, class Run>
  void time(const StepInput& step, const Op& op, const Run& run) {
    tally_ = {};
    const Stopwatch stopwatch;
    run();
    const double seconds = stopwatch.seconds();
    record(cost_of(step, op), seconds);
  }

  const Profile& profile() const { return profile_; }

 private:
  struct Cost {
    std::string name;
    double bytes = 0;
    double operations = 0;
    double arithmetic_seconds = 0;
  };

  Cost cost_of(const StepInput& step, const op::Project& op) const;
  Cost cost_of(const StepInput& step, const op::GatedProject& op) const;
  Cost cost_of(const StepInput& step, const op::MixExperts& op) const;
  Cost cost_of(const StepInput& step, const op::Attend& op) const;
  Cost cost_of(const StepInput& step, const op::Recur& op) const;
  static Cost cost_of(const StepInput&, const op::Embed&) { return {"embed"}; }
  static Cost cost_of(const StepInput&, const op::RotaryTable&) { return {"rotary table"}; }
  static Cost cost_of(const StepInput&, const op::Add&) { return {"add"}; }
  static Cost cost_of(const StepInput&, const op::RotateAndStore&) { return {"rotate and store"}; }
  static Cost cost_of(const StepInput&, const op::KeepOutputRows&) { return {"keep output rows"}; }
  static Cost cost_of(const StepInput&, const op::Sample&) { return {"sample"}; }

  void add_product(Cost& cost, const CpuMatrix& matrix, double tokens, double reads) const;
  void record(const Cost& cost, double seconds);

  const Kernels& kernels_;
  ThreadPool& pool_;
  const Backend& backend_;
  ThreadPool::Tally tally_;
  Profile profile_;
};

}  // namespace weft::cpu
