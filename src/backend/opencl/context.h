#pragma once

#include <map>
#include <mutex>

#include "backend/opencl/compiler.h"

namespace weft::opencl {

// A device and the programs that have been built for it. All queues of a process share it.
class Context {
 public:
  // It is never destroyed, since drivers unload in no known order.
  static Context& of(const FoundDevice& device);

  const FoundDevice& device() const { return device_; }
  cl_context get() const { return context_.get(); }
  cl_program built(const Program& program);

 private:
  explicit Context(FoundDevice device);

  FoundDevice device_;
  Owned<cl_context, clReleaseContext> context_;
  Compiler compiler_;
  std::mutex mutex_;
  std::map<Program, OwnedProgram> programs_;
};

}  // namespace weft::opencl
