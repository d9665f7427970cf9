#include <algorithm>

#include "backend/cpu/cpu_backend.h"
#include "unit/backend/avx512_model.h"
#include "unit/backend/conformance.h"

namespace weft {
namespace {

BackendCase cpu_case(const cpu::Kernels& kernels) {
  return {std::string(kernels.name), [&kernels](const BackendOptions& options) {
            return OpenBackend{cpu::make_backend(kernels, options)};
          }};
}

// Puts in the test report which instruction sets this processor could not run.
class RanNatively : public testing::TestWithParam<std::string> {};

TEST_P(RanNatively, OnThisProcessor) {
  const auto is_it = [&](const cpu::Kernels* kernels) { return kernels->name == GetParam(); };
  if (std::ranges::any_of(cpu::runnable_kernels(), is_it)) return;
  ASSERT_NE(GetParam(), "portable");
  GTEST_SKIP() << "this processor cannot run the " << GetParam() << " kernels";
}

INSTANTIATE_TEST_SUITE_P(, RanNatively,
                         testing::Values("avx512", "avx_vnni", "avx2", "neon", "portable"),
                         [](const auto& test) { return test.param; });

}  // namespace

std::vector<BackendCase> backend_cases() {
  std::vector<BackendCase> cases;
  for (const cpu::Kernels* kernels : cpu::runnable_kernels()) {
    // All of its kernels are in the full set too.
    if (kernels->name == "avx512_vnni" && !cases.empty()) continue;
    cases.push_back(cpu_case(*kernels));
  }
  cases.push_back(cpu_case(cpu::avx512_model_kernels()));
  return cases;
}

}  // namespace weft
