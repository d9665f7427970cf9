#include "backend/opencl/context.h"

#include "base/host.h"

namespace weft::opencl {
namespace {

cl_context create_context(const FoundDevice& device) {
  cl_int status = CL_SUCCESS;
  cl_context context = clCreateContext(nullptr, 1, &device.id, nullptr, nullptr, &status);
  check(status, "starting the device");
  return context;
}

std::filesystem::path program_folder() {
  const std::filesystem::path cache = user_cache_folder();
  return cache.empty() ? cache : cache / "weft/opencl";
}

}  // namespace

Context& Context::of(const FoundDevice& device) {
  static std::mutex mutex;
  static auto* contexts = new std::map<cl_device_id, Context*>;
  const std::lock_guard lock(mutex);
  Context*& context = (*contexts)[device.id];
  if (!context) context = new Context(device);
  return *context;
}

Context::Context(FoundDevice device)
    : device_(std::move(device)),
      context_(create_context(device_)),
      compiler_(device_, context_.get(), program_folder()) {}

cl_program Context::built(const Program& program) {
  const std::lock_guard lock(mutex_);
  OwnedProgram& built = programs_[program];
  if (!built) {
    const std::string options =
        program.options + " " + std::string(environment_variable("WEFT_OPENCL_OPTIONS"));
    built = compiler_.build(program.file, program.source(), options);
  }
  return built.get();
}

}  // namespace weft::opencl
