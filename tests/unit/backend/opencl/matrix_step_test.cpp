// The layout of cl_intel_subgroup_matrix_multiply_accumulate, from its specification. Operands are
// put in their lanes here, so the test does not rest on the loads of matrix.cl.

#include <gtest/gtest.h>

#include "backend/opencl/queue.h"
#include "base/float16.h"
#include "support/random.h"

namespace weft::opencl {
namespace {

constexpr const char* kStepKernel = R"(
TEAM_KERNEL(LANES) void one_step(global const TileA* a, global const TileB* b, global float8* c) {
  c[LANE] = matrix_step(a[LANE], b[LANE], c[LANE]);
})";

struct Operands {
  uint16_t a[128];
  uint16_t b[256];
  float c[128];
};

void run_step(gpu::Device& device, gpu::Half half, Operands& operands) {
  const Target& target = target_of(device);
  Context& context = Context::of(find_devices().at(0));
  std::string source;
  for (const char* file : {"common.cl", "halves.cl", "matrix.cl"})
    source += Program(file, target).source();
  const OwnedProgram program =
      Compiler(context.device(), context.get(), {})
          .build("a test", source + kStepKernel,
                 Program("", target).with_matrix_step(target, target.lanes, half).options);
  const OwnedKernel kernel(clCreateKernel(program.get(), "one_step", nullptr));
  const gpu::Memory memory = device.allocate(sizeof operands);
  device.upload(memory.get(), &operands, sizeof operands);
  Queue& queue = Queue::of(device);
  cl_uint index = 0;
  for (const size_t offset :
       {offsetof(Operands, a), offsetof(Operands, b), offsetof(Operands, c)}) {
    queue.allocator().set_argument(kernel.get(), index++, memory.get() + offset);
  }
  const size_t lanes = target.lanes;
  queue.submit(kernel.get(), {{lanes, 1}, {lanes, 1}}, "a test");
  device.download(&operands, memory.get(), sizeof operands);
  device.finish();
}

void check_layout(gpu::Device& device, gpu::Half half) {
  const int lanes = device.info().warp_width;
  const int fields = 16 / lanes;
  const auto bits = half == gpu::Half::F16 ? float_to_f16 : float_to_bf16;
  Random random(lanes);
  float a[8][16];
  float b[16][16];
  Operands operands{};
  for (int k = 0; k < 16; ++k) {
    for (int m = 0; m < 8; ++m) {  // In lane k / fields, component m, field k % fields.
      a[m][k] = static_cast<float>(random.between(-99, 99));
      operands.a[(k / fields * 8 + m) * fields + k % fields] = bits(a[m][k]);
    }
    for (int n = 0; n < lanes; ++n) {  // In lane n, component k / 2, field k % 2.
      b[k][n] = static_cast<float>(random.between(-99, 99));
      operands.b[n * 16 + k] = bits(b[k][n]);
    }
  }
  for (int i = 0; i < 128; ++i) operands.c[i] = static_cast<float>(i);
  run_step(device, half, operands);
  for (int i = 0; i < 8 * lanes; ++i) {  // In lane n, component m.
    auto expected = static_cast<float>(i);
    for (int k = 0; k < 16; ++k) expected += a[i % 8][k] * b[k][i / 8];
    ASSERT_EQ(operands.c[i], expected)
        << "row " << i % 8 << " in lane " << i / 8 << " of " << lanes;
  }
}

TEST(OpenClMatrixStep, EachOperandIsInTheLaneAndFieldThatTheExtensionSpecifies) {
  const std::shared_ptr<gpu::Device> usual = open_device(0, {});
  if (target_of(*usual).path == Path::Plain) GTEST_SKIP() << "the device has no sub-groups";
  for (const gpu::Half half : {gpu::Half::F16, gpu::Half::BF16}) {
    check_layout(*usual, half);  // The real one, on a GPU that has it.
    for (const size_t lanes : find_devices().at(0).facts.sub_group_sizes) {
      if (lanes != 8 && lanes != 16) continue;
      check_layout(*open_device(0, {Path::Emulated, static_cast<int>(lanes)}), half);
    }
  }
}

}  // namespace
}  // namespace weft::opencl
