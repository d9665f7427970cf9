#include "backend/modules.h"

#include <cstdlib>

#include "support/expect_error.h"
#include "support/temp_folder.h"

namespace weft {
namespace {

using testing::AllOf;
using testing::HasSubstr;

// A machine whose CUDA module is damaged, so that any attempt to load it shows.
class AutoBackend : public testing::Test {
 protected:
  AutoBackend() {
    if (const char* devices = std::getenv(kVariable)) visible_ = devices;
    unsetenv(kVariable);
  }
  ~AutoBackend() override {
    visible_ ? setenv(kVariable, visible_->c_str(), 1) : unsetenv(kVariable);
  }

  std::string warnings() const {
    testing::internal::CaptureStderr();
    EXPECT_EQ(modules.open_any_gpu({}), nullptr);
    return testing::internal::GetCapturedStderr();
  }

  static constexpr const char* kVariable = "CUDA_VISIBLE_DEVICES";
  TempFolder machine;
  std::filesystem::path lib = machine.write("lib/libweft-cuda.so", "damaged").parent_path();
  Modules modules{.folders = {lib}, .root = lib.parent_path()};

 private:
  std::optional<std::string> visible_;
};

TEST_F(AutoBackend, TouchesNoModuleWithoutItsDriver) {
  machine.write("lib/libweft-emulated.so", "damaged");
  EXPECT_EQ(warnings(), "");
  EXPECT_THAT(modules.describe()[0], HasSubstr("libweft-cuda.so; no NVIDIA driver"));
}

TEST_F(AutoBackend, SaysWhyAGpuThatIsThereIsNotUsed) {
  machine.write("dev/nvidiactl", "");
  EXPECT_THAT(warnings(), AllOf(HasSubstr("NVIDIA GPU is not used"), HasSubstr("libweft-cuda.so")));
  EXPECT_THAT([&] { modules.open("cuda", {}); }, fails_with("cannot be loaded"));
}

TEST_F(AutoBackend, PassesOverAHiddenGpuQuietly) {
  machine.write("dev/nvidiactl", "");
  setenv(kVariable, "", 1);
  EXPECT_EQ(warnings(), "");
  EXPECT_THAT(modules.describe()[0], HasSubstr("CUDA_VISIBLE_DEVICES hides"));
}

}  // namespace
}  // namespace weft
