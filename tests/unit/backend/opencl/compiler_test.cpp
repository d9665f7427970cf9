#include <gmock/gmock.h>

#include <fstream>

#include "backend/opencl/queue.h"
#include "base/files.h"
#include "support/expect_error.h"
#include "support/temp_folder.h"

namespace weft::opencl {
namespace {

namespace fs = std::filesystem;

constexpr const char* kSource = "kernel void put(global int* out) { *out = SHAPE; }";

class OpenClCompiler : public testing::Test {
 protected:
  // Builds with a new compiler, as a new run would, and gives what the kernel writes.
  int build_and_run(const std::string& options, const std::string& source = kSource) {
    const OwnedProgram program =
        Compiler(found, context.get(), cache).build("put.cl", source, options);
    const OwnedKernel kernel(clCreateKernel(program.get(), "put", nullptr));
    const gpu::Memory memory = device->allocate_pinned(sizeof(int));
    Queue::of(*device).allocator().set_argument(kernel.get(), 0, memory.get());
    Queue::of(*device).submit(kernel.get(), {{1, 1}, {1, 1}}, "put");
    device->finish();
    was_compiled = !text_from(clGetProgramInfo, program.get(), CL_PROGRAM_SOURCE).empty();
    return *reinterpret_cast<int*>(memory.get());
  }

  TempFolder folder;
  fs::path cache = folder.path() / "programs";
  FoundDevice found = find_devices().at(0);
  Context& context = Context::of(found);
  std::shared_ptr<gpu::Device> device = open_device(0, {});
  bool was_compiled = false;
};

TEST_F(OpenClCompiler, AKeptProgramIsReusedOnlyForTheSameSourceOptionsDeviceAndDriver) {
  const auto builds = [&](int expected, const std::string& options,
                          const std::string& source = kSource) {
    EXPECT_EQ(build_and_run(options, source), expected);
    return was_compiled;
  };
  EXPECT_TRUE(builds(1, "-DSHAPE=1"));
  EXPECT_FALSE(builds(1, "-DSHAPE=1"));
  EXPECT_TRUE(builds(2, "-DSHAPE=2"));
  EXPECT_TRUE(builds(-1, "-DSHAPE=1", "kernel void put(global int* out) { *out = -SHAPE; }"));
  found.facts.driver += ".1";
  EXPECT_TRUE(builds(1, "-DSHAPE=1"));
  found.facts.name += " Pro";
  EXPECT_TRUE(builds(1, "-DSHAPE=1"));
  EXPECT_FALSE(builds(1, "-DSHAPE=1"));
}

TEST_F(OpenClCompiler, ADamagedEntryIsBuiltAgainAndReplaced) {
  build_and_run("-DSHAPE=7");
  const fs::path entry = *fs::directory_iterator(cache);
  std::string flipped = read_file(entry);
  flipped[flipped.size() / 2] ^= 1;
  for (const std::string& damaged : {flipped, flipped.substr(0, 100), std::string()}) {
    std::ofstream(entry, std::ios::binary) << damaged;
    EXPECT_EQ(build_and_run("-DSHAPE=7"), 7);
    EXPECT_TRUE(was_compiled);
    EXPECT_EQ(build_and_run("-DSHAPE=7"), 7);
    EXPECT_FALSE(was_compiled);
  }
}

TEST_F(OpenClCompiler, AFolderThatCannotBeMadeOnlyCostsTheCache) {
  std::ofstream(cache) << "a file";
  EXPECT_EQ(build_and_run("-DSHAPE=3"), 3);
  EXPECT_EQ(read_file(cache), "a file");
}

TEST_F(OpenClCompiler, AFailureComesWithTheDriversLog) {
  EXPECT_THAT([&] { build_and_run("-DSHAPE=unheard_of"); },
              fails_with("undeclared identifier 'unheard_of'"));
  EXPECT_TRUE(fs::is_empty(cache));
}

TEST_F(OpenClCompiler, AnAllocationBeyondTheDevicesLimitIsRefused) {
  EXPECT_THAT([&] { device->allocate(found.facts.largest_allocation + 1); },
              fails_with("is needed in one piece"));
}

}  // namespace
}  // namespace weft::opencl
