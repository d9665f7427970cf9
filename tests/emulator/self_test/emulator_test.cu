// Each fault that the emulator is meant to find, planted in a small kernel.
#include <gtest/gtest.h>

#include <numeric>

#include "backend/gpu/cuda/hopper.cuh"
#include "backend/gpu/kernels/warp.cuh"
#include "emulator/emulator.h"
#include "support/expect_error.h"

namespace weft::gpu {
namespace {

using testing::Contains;
using testing::Each;
using testing::IsNan;
using testing::Not;
using Floats = std::vector<float>;

constexpr int kThreads = 128;

struct Arguments {
  const float* in;  // 0, 1, 2 and so on.
  float* out;       // A float for each thread.
  bool planted;
};

struct Options {
  bool planted = false;
  int width = 32;
  LaunchShape shape = {.threads = kThreads, .shared_bytes = 4096};
};

Floats counting(int count) {
  Floats values(count);
  std::iota(values.begin(), values.end(), 0);
  return values;
}

std::shared_ptr<Device> device_of(int width) {
  return emulator::make_device(
      emulator::describe_device(width, width == 32 ? MatrixUnits::Warpgroup : MatrixUnits::None));
}

float* floats_in(const Memory& memory) { return reinterpret_cast<float*>(memory.get()); }

template <auto Kernel>
Floats run(const Options& options = {}) {
  const auto device = device_of(options.width);
  const Memory in = device->allocate(4 * kThreads * sizeof(float));
  const Memory out = device->allocate(kThreads * sizeof(float));
  device->upload(in.get(), counting(4 * kThreads).data(), 4 * kThreads * sizeof(float));
  launch<Kernel>(*device, "test.kernel", options.shape,
                 Arguments{floats_in(in), floats_in(out), options.planted});
  Floats values(kThreads);
  device->download(values.data(), out.get(), kThreads * sizeof(float));
  return values;
}

template <auto Kernel>
auto planted_in() {
  return [] { run<Kernel>({.planted = true}); };
}

__device__ float* shared_floats() { return reinterpret_cast<float*>(dynamic_shared()); }

template <int Width>
__global__ void sum_block(Arguments a) {
  await_inputs();
  const float sum = Warp<Width>::sum(a.in[threadIdx.x]);
  const int lane = a.planted ? threadIdx.x & 31 : Warp<Width>::lane();
  a.out[threadIdx.x] = block_sum<Width>(lane == 0 ? sum : 0.0f);
}

TEST(Emulator, AKernelThatAssumes32LanesFailsAtOtherWidths) {
  const auto is_right = Each(127 * 64);
  EXPECT_THAT(run<sum_block<16>>({.width = 16}), is_right);
  EXPECT_THAT(run<sum_block<64>>({.width = 64}), is_right);
  EXPECT_THAT(run<sum_block<32>>({.planted = true, .width = 32}), is_right);
  EXPECT_THAT(run<sum_block<16>>({.planted = true, .width = 16}), Not(is_right));
  EXPECT_THAT(run<sum_block<64>>({.planted = true, .width = 64}), Not(is_right));
}

__global__ void shuffle_32(Arguments a) {
  await_inputs();
  a.out[threadIdx.x] = __shfl_down_sync(0xffffffff, a.in[threadIdx.x], 1);
}

TEST(Emulator, AMaskOf32LanesIsAFaultAt64) {
  EXPECT_EQ(run<shuffle_32>()[30], 31);
  EXPECT_EQ(run<shuffle_32>()[31], 31);
  EXPECT_THAT([] { run<shuffle_32>({.width = 64}); }, fails_with("test.kernel", "not in the mask"));
}

template <int Writer>
__global__ void broadcast(Arguments a) {
  await_inputs();
  if (threadIdx.x == Writer) shared_floats()[0] = 5;
  if (!a.planted) __syncthreads();
  if (std::isnan(shared_floats()[0])) a.out[0] = 1;
}

TEST(Emulator, AMissingBarrierShowsWhicheverWarpWrites) {
  const LaunchShape two{.blocks = 2, .threads = kThreads, .shared_bytes = 4};
  EXPECT_THAT(run<broadcast<0>>({.shape = two}), Each(IsNan()));
  EXPECT_THAT(run<broadcast<0>>({.planted = true, .shape = two}), Contains(1));
  EXPECT_THAT(run<broadcast<kThreads - 1>>({.planted = true, .shape = two}), Contains(1));
}

__global__ void leave_early(Arguments a) {
  await_inputs();
  if (a.planted && threadIdx.x >= 100) return;
  __syncthreads();
}

__global__ void skip_the_wait(Arguments a) {
  if (a.planted && threadIdx.x == 77) return;
  await_inputs();
}

__global__ void write_past_shared(Arguments a) {
  await_inputs();
  shared_floats()[a.planted ? 1 : 0] = 0;
}

TEST(Emulator, FaultsNameTheKernelAndLeaveItUsable) {
  EXPECT_THAT(planted_in<leave_early>(),
              fails_with("test.kernel", "0 to 99 wait in __syncthreads", "100 to 127 have ended"));
  EXPECT_THAT(planted_in<skip_the_wait>(), fails_with("thread 77", "without await_inputs"));
  const auto launch_as = [](LaunchShape shape) {
    return [=] { run<write_past_shared>({.planted = true, .width = 64, .shape = shape}); };
  };
  EXPECT_THAT(launch_as({.threads = 96}), fails_with("test.kernel", "96 threads"));
  EXPECT_THAT(launch_as({.shared_bytes = 49 << 10}), fails_with("test.kernel", "50176 bytes"));
  EXPECT_THAT(launch_as({.shared_bytes = 4}), fails_with("outside its shared memory"));
  run<leave_early>();
  run<skip_the_wait>();
}

template <int Offset>
__global__ void read_four(Arguments a) {
  await_inputs();
  a.out[threadIdx.x] = reinterpret_cast<const float4*>(a.in + Offset)[threadIdx.x].x;
}

TEST(Emulator, BadAccessesEndTheProcessWithTheKernelsName) {
  EXPECT_EQ(run<read_four<0>>().back(), 508);
  EXPECT_DEATH(run<read_four<4>>(), "a stray access in test.kernel, thread 127");
  EXPECT_DEATH(run<read_four<1>>(), "a misaligned access in test.kernel");
}

template <int Pending>
__global__ void copy_in_groups(Arguments a) {
  await_inputs();
  float* own = shared_floats() + 4 * threadIdx.x;
  copy_async(own, a.in + 4 * threadIdx.x + a.planted);
  commit_copies();
  commit_copies();
  await_copies<Pending>();
  a.out[threadIdx.x] = own[0] / 4;
}

TEST(Emulator, ACopyArrivesOnlyWhenItsGroupIsAwaited) {
  EXPECT_EQ(run<copy_in_groups<1>>(), counting(kThreads));
  EXPECT_THAT(run<copy_in_groups<2>>(), Each(IsNan()));
  EXPECT_THAT(planted_in<copy_in_groups<0>>(), fails_with("not aligned to 16"));
  EXPECT_THAT([] { run<copy_in_groups<0>>({.width = 16}); }, fails_with("has no cp.async"));
}

template <int Expected>
__global__ void copy_in_bulk(Arguments a) {
  await_inputs();
  __shared__ Barrier full;
  if (threadIdx.x == 0) {
    full.init(1);
    full.arrive_expecting(Expected);
    copy_bulk(shared_floats(), a.in, 512, full);
  }
  __syncthreads();
  const float early = shared_floats()[threadIdx.x];
  full.wait(0);
  a.out[threadIdx.x] = a.planted ? early : shared_floats()[threadIdx.x];
}

TEST(Emulator, ABulkCopyArrivesOnlyWhenItsBarrierIsAwaited) {
  EXPECT_EQ(run<copy_in_bulk<512>>(), counting(kThreads));
  EXPECT_THAT(run<copy_in_bulk<512>>({.planted = true}), Each(IsNan()));
  EXPECT_THAT([] { run<copy_in_bulk<528>>(); }, fails_with("deadlock", "Barrier::wait"));
}

// Every element of `a` is 1, and b[k][n] is n.
__global__ void multiply_late(Arguments a) {
  await_inputs();
  auto* b = reinterpret_cast<uint32_t*>(dynamic_shared());
  const float n = threadIdx.x / 4;
  b[threadIdx.x] = b[kThreads + threadIdx.x] = pack_halves<Half::BF16>(n, n);
  __syncthreads();
  const uint32_t one = pack_halves<Half::BF16>(1, 1);
  float sums[16] = {};
  begin_products();
  start_product<Half::BF16>(sums, {one, one, one, one}, describe_operand(b, 512, 128));
  commit_products();
  const float early = sums[5];
  __syncthreads();
  if (a.planted) b[0] = one;
  await_products<0>();
  a.out[threadIdx.x] = sums[5] - early;
}

TEST(Emulator, AWarpgroupsProductOwnsItsOperandsUntilItIsAwaited) {
  const Floats sums = run<multiply_late>();
  for (int i = 0; i < kThreads; ++i) EXPECT_EQ(sums[i], 16 * (9 + i % 4 * 2));
  EXPECT_THAT(planted_in<multiply_late>(), fails_with("an operand changed"));
}

TEST(Emulator, LargeAllocationsStartAsNanToo) {
  const auto device = device_of(32);
  const Memory memory = device->allocate(1 << 30);
  float value = 0;
  device->download(&value, memory.get() + (1 << 29), sizeof(value));
  EXPECT_THAT(value, IsNan());
}

__global__ void move_floats(Arguments a) {
  const float early = a.planted ? a.in[threadIdx.x] : 0;
  await_inputs();
  a.out[threadIdx.x] = a.planted ? early : a.in[threadIdx.x];
}

__global__ void write_early(Arguments a) {
  a.out[threadIdx.x] = 0;
  await_inputs();
}

TEST(Emulator, OnlyWhatNoKernelWroteMayBeReadBeforeTheWait) {
  const auto device = device_of(32);
  const Memory first = device->allocate_zeroed(1024);
  const Memory second = device->allocate(1024);
  const auto move = [&](const Memory& from, const Memory& to, bool early) {
    launch<move_floats>(*device, "test.move", {}, Arguments{floats_in(from), floats_in(to), early});
    device->finish();
  };
  move(first, second, true);
  EXPECT_THAT([&] { move(second, first, true); }, fails_with("test.move", "before await_inputs"));
  move(second, first, false);
  EXPECT_THAT(planted_in<write_early>(), fails_with("before await_inputs"));
}

__global__ void add_input(Arguments a) {
  await_inputs();
  a.out[0] += a.in[0];
}

TEST(Emulator, WorkRunsLateAndAGraphKeepsItsArguments) {
  const auto device = device_of(32);
  const Memory pinned = device->allocate_pinned(2 * sizeof(float));
  float* values = floats_in(pinned);
  values[0] = 0;
  values[1] = 1;
  Arguments arguments{values + 1, values};
  device->begin_graph();
  launch<add_input>(*device, "test.kernel", {.threads = 32}, arguments);
  const Handle graph = device->end_graph();
  arguments = {};
  device->replay(graph);
  const Handle event = device->make_event();
  device->signal(event);
  device->replay(graph);
  EXPECT_EQ(values[0], 0);
  device->wait(event);
  EXPECT_EQ(values[0], 32);
  device->finish();
  EXPECT_EQ(values[0], 64);
}

}  // namespace
}  // namespace weft::gpu
