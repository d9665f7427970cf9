// The environment's say in how a GPU is opened.

#include <cstdlib>
#include <set>

#include "backend/gpu/gpu_backend.h"
#include "support/expect_error.h"
#include "unit/backend/conformance.h"

namespace weft {
namespace {

using testing::ContainsRegex;
using testing::HasSubstr;

class GpuSettings : public testing::Test {
 protected:
  void SetUp() override {
    unset_all();
    if (backend_cases().empty()) GTEST_SKIP() << "there is no GPU";
  }
  void TearDown() override { unset_all(); }

  static std::unique_ptr<Backend> open(const BackendOptions& options = {}) {
    return gpu::make_backend(gpu::open_device(), options);
  }

 private:
  static void unset_all() {
    for (const char* name : {"WEFT_GPU_MATRIX_UNITS", "WEFT_WARP_SIZE", "WEFT_GPU_PROFILE"}) {
      unsetenv(name);
    }
  }
};

TEST_F(GpuSettings, AllThatChangesAPagesBytesShowsInTheNumerics) {
  std::set<std::string> seen;
  for (const char* units : {"none", "warp"}) {
    setenv("WEFT_GPU_MATRIX_UNITS", units, 1);
    for (const bool float32 : {false, true}) {
      for (const bool int8 : {false, true}) {
        seen.insert(open({.float32 = float32, .int8_cache = int8})->numerics());
      }
    }
  }
  EXPECT_EQ(seen.size(), 8u);
}

TEST_F(GpuSettings, TheDescriptionNamesTheMatrixUnitsTheWidthAndAnEightBitCache) {
  setenv("WEFT_GPU_MATRIX_UNITS", "none", 1);
  setenv("WEFT_WARP_SIZE", "32", 1);
  EXPECT_THAT(open()->description(), testing::EndsWith("no matrix units, warps of 32"));
  setenv("WEFT_GPU_MATRIX_UNITS", "warp", 1);
  EXPECT_THAT(open({.int8_cache = true})->description(),
              HasSubstr("warp matrix units, warps of 32, 8-bit"));
}

TEST_F(GpuSettings, AValueThatCannotBeMetIsNamed) {
  for (const char* name : {"WEFT_GPU_MATRIX_UNITS", "WEFT_WARP_SIZE", "WEFT_GPU_PROFILE"}) {
    setenv(name, "48", 1);
    EXPECT_THAT([] { open(); }, fails_with(name, "'48'"));
    unsetenv(name);
  }
}

TEST_F(GpuSettings, AProfileCountsAndTimesEveryLaunchEvenOfStepsWithAGraphKey) {
  setenv("WEFT_GPU_PROFILE", "1", 1);
  testing::internal::CaptureStderr();
  {
    const std::unique_ptr<Backend> backend = open();
    const std::unique_ptr<Buffer> row = backend->load_floats(Floats{1, 2});
    const PlainStep step(1);
    StepInput input = step.input();
    input.graph = 1;
    for (int round = 0; round < 3; ++round) {
      backend->begin_step(input);
      for (int i = 0; i < 1500; ++i) backend->run(op::Add{1, 2, nullptr, row.get(), {}, row.get()});
      backend->end_step();
    }
  }
  EXPECT_THAT(testing::internal::GetCapturedStderr(), ContainsRegex("rows.add +4500 .* 100.0%"));
}

}  // namespace
}  // namespace weft
