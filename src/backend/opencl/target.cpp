#include "backend/opencl/target.h"

#include <algorithm>
#include <bit>

#include "base/error.h"
#include "base/host.h"

namespace weft::opencl {
namespace {

constexpr std::string_view kPathNames[] = {"dpas", "emulated", "dot", "plain"};
constexpr size_t kLeastItems = 64;
constexpr size_t kLeastLocalBytes = 32 << 10;

// The narrowest, which is also the width of a matrix unit. 0 if there is none.
int sub_group_lanes(const DeviceFacts& facts, int wanted) {
  for (const char* part : {"subgroups", "subgroups_short", "subgroups_char"}) {
    if (!facts.has(std::string("cl_intel_") + part)) return 0;
  }
  for (const int lanes : {8, 16}) {
    if (wanted != 0 && wanted != lanes) continue;
    if (std::ranges::count(facts.sub_group_sizes, lanes) > 0) return lanes;
  }
  return 0;
}

void check_basics(const DeviceFacts& facts) {
  if (!facts.has("cl_intel_unified_shared_memory") && !facts.has_fine_grained_svm) {
    fail("{} has neither unified shared memory nor fine-grained SVM", facts.name);
  }
  if (facts.max_items < kLeastItems || facts.local_bytes < kLeastLocalBytes) {
    fail("{} has work-groups of {} with {} bytes of local memory, but needs {} with {}", facts.name,
         facts.max_items, facts.local_bytes, kLeastItems, kLeastLocalBytes);
  }
}

}  // namespace

bool DeviceFacts::has(std::string_view extension) const {
  return (" " + extensions + " ").find(fmt::format(" {} ", extension)) != std::string::npos;
}

std::string Target::describe() const {
  if (path == Path::Plain) return "OpenCL, plain kernels";
  const char* kind = path == Path::Dpas       ? "DPAS"
                     : path == Path::Emulated ? "emulated DPAS"
                                              : "integer dot products";
  return fmt::format("OpenCL, {}, sub-groups of {}{}", kind, lanes,
                     attention_half == gpu::Half::BF16 ? ", attention in bf16" : "");
}

Wishes Wishes::from_environment() {
  Wishes wishes;
  if (const std::string_view path = environment_variable("WEFT_OPENCL_PATH"); !path.empty()) {
    const auto* found = std::ranges::find(kPathNames, path);
    if (found == std::end(kPathNames)) {
      fail("WEFT_OPENCL_PATH is '{}', but must be dpas, emulated, dot or plain", path);
    }
    wishes.path = static_cast<Path>(found - kPathNames);
  }
  if (const std::string_view lanes = environment_variable("WEFT_WARP_SIZE"); !lanes.empty()) {
    if (lanes != "8" && lanes != "16") {
      fail("WEFT_WARP_SIZE is '{}', but for OpenCL it must be 8 or 16", lanes);
    }
    wishes.lanes = lanes == "8" ? 8 : 16;
  }
  if (const std::string_view half = environment_variable("WEFT_OPENCL_HALF"); !half.empty()) {
    if (half != "f16" && half != "bf16") {
      fail("WEFT_OPENCL_HALF is '{}', but must be f16 or bf16", half);
    }
    wishes.attention_half = half == "f16" ? gpu::Half::F16 : gpu::Half::BF16;
  }
  return wishes;
}

Target choose_target(const DeviceFacts& facts, const Wishes& wishes) {
  check_basics(facts);
  const int lanes = sub_group_lanes(facts, wishes.lanes);
  if (wishes.lanes != 0 && lanes == 0) fail("{} has no sub-groups of {}", facts.name, wishes.lanes);
  // At the wrong width the built-in compiles, and does not use the matrix units.
  const bool has_dpas = facts.has("cl_intel_subgroup_matrix_multiply_accumulate") && lanes > 0 &&
                        lanes == sub_group_lanes(facts, 0);
  const Path path = wishes.path.value_or(has_dpas    ? Path::Dpas
                                         : lanes > 0 ? Path::Dot
                                                     : Path::Plain);
  if (path != Path::Plain && lanes == 0) fail("{} lacks Intel's sub-groups", facts.name);
  if (path == Path::Dpas && !has_dpas)
    fail("{} has no DPAS on sub-groups of {}", facts.name, lanes);
  const bool is_plain = path == Path::Plain;
  return {.path = path,
          .lanes = is_plain ? 1 : lanes,
          .max_items = static_cast<int>(std::bit_floor(std::min<size_t>(facts.max_items, 256))),
          .local_bytes = facts.local_bytes,
          .is_cpu = facts.is_cpu,
          .attention_half = is_plain ? gpu::Half::F16 : wishes.attention_half};
}

}  // namespace weft::opencl
