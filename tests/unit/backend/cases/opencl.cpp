#include "backend/gpu/gpu_backend.h"
#include "backend/opencl/queue.h"
#include "unit/backend/conformance.h"

namespace weft {
namespace {

using opencl::Path;

BackendCase opencl_case(const std::string& name, const opencl::Wishes& wishes,
                        const opencl::Target& target) {
  const auto open = [=](const BackendOptions& options) {
    const std::shared_ptr<gpu::Device> device = opencl::open_device(0, wishes);
    EXPECT_EQ(opencl::target_of(*device).path, wishes.path);
    EXPECT_EQ(device->info().warp_width, std::max(wishes.lanes, 1));
    return OpenBackend{gpu::make_backend(device, options), device};
  };
  return {.name = name,
          .open = open,
          .is_gpu = true,
          .is_emulated = target.is_cpu,
          .warp_width = target.lanes,
          .matrix_units = target.lanes > 1 ? gpu::MatrixUnits::Warp : gpu::MatrixUnits::None,
          .is_opencl = true,
          .quantises_activations = target.path == Path::Dot,
          .attends_in_bf16 = target.attention_half == gpu::Half::BF16};
}

}  // namespace

// Every path that the first device can run, named like "emulated8" or "dpas16_bf16".
std::vector<BackendCase> backend_cases() {
  const std::vector<opencl::FoundDevice> devices = opencl::find_devices();
  std::vector<BackendCase> cases;
  const auto add = [&](const std::string& name, const opencl::Wishes& wishes) {
    try {
      cases.push_back(opencl_case(name, wishes, choose_target(devices.at(0).facts, wishes)));
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the caller names its cases.
    }
  };
  add("plain", {Path::Plain});
  for (const int lanes : {8, 16}) {
    const std::string width = std::to_string(lanes);
    add("dot" + width, {Path::Dot, lanes});
    for (const auto& [name, path] : {std::pair{"dpas", Path::Dpas}, {"emulated", Path::Emulated}}) {
      add(name + width, {path, lanes});
      add(name + width + "_bf16", {path, lanes, gpu::Half::BF16});
    }
  }
  return cases;
}

}  // namespace weft
