#include "emulator/block.h"

#include <fmt/format.h>
#include <signal.h>

#include <algorithm>
#include <array>
#include <bit>
#include <boost/context/detail/fcontext.hpp>
#include <memory>
#include <random>

#include "backend/gpu/runtime_errors.h"
#include "emulator/early_access.h"
#include "emulator/memory.h"

namespace weft::gpu::emulator {
namespace {

// Boost's public fibers cannot be abandoned in the middle of a kernel without unwinding it.
using boost::context::detail::fcontext_t;
using boost::context::detail::jump_fcontext;
using boost::context::detail::make_fcontext;
using boost::context::detail::transfer_t;

constexpr int kMaxThreads = 1024;
constexpr int kMaxWarps = 64;
constexpr int kBarriers = 16;
constexpr size_t kStackBytes = 256 << 10;
constexpr size_t kSharedBytes = 256 << 10;
constexpr size_t kSharedAlignment = 128;
constexpr size_t kSharedMargin = 1024;  // Checked for writes, before the block's own bytes.

struct Fiber {
  fcontext_t context = nullptr;  // Kept between blocks, in a loop that runs a thread each time.
  const char* waits_in = nullptr;
  const void* sleeps_on = nullptr;
  uint64_t mask = 0;
  Combine combine = nullptr;
  std::unique_ptr<GuardedPages> stack;
};

struct WarpState {
  uint64_t ready = 0;
  uint64_t meeting = 0;
};

struct NamedBarrier {
  int expected = 0;
  int arrived = 0;
  int votes = 0;
  std::vector<int> waiting;
};

struct Block {
  const Launch* launch = nullptr;
  int lane_bits = 0;
  uint64_t all_lanes = 0;
  int running = 0;
  bool backwards = false;
  bool hides_results = false;  // Until no thread can go on without them.
  uint64_t ready_warps = 0;
  fcontext_t host = nullptr;
  std::string fault;
  std::byte* shared = nullptr;
  std::array<WarpState, kMaxWarps> warps;
  std::array<NamedBarrier, kBarriers> barriers;
  std::array<Fiber, kMaxThreads> fibers;
  std::array<Thread, kMaxThreads> threads;
  std::array<void*, kMaxThreads> parts{};
  std::array<int, kMaxThreads> votes{};
  GuardedPages shared_pages{kSharedBytes};
} block;

void make_ready(int thread) {
  const int warp = thread >> block.lane_bits;
  block.warps[warp].ready |= uint64_t{1} << (thread - (warp << block.lane_bits));
  block.ready_warps |= uint64_t{1} << warp;
}

int first_of(uint64_t bits) {
  return block.backwards ? 63 - std::countl_zero(bits) : std::countr_zero(bits);
}

bool end_hiding() {
  if (!std::exchange(block.hides_results, false)) return false;
  show_results();
  wake(&block.hides_results);
  return true;
}

// Stays in the current warp while it can. Negative if no thread can run.
int take_ready_thread() {
  int warp = position.thread.x >> block.lane_bits;
  if (block.warps[warp].ready == 0) {
    block.ready_warps &= ~(uint64_t{1} << warp);
    while (block.ready_warps == 0) {
      if (!land_bulk_copy() && !end_hiding()) return -1;
    }
    warp = first_of(block.ready_warps);
  }
  const int lane = first_of(block.warps[warp].ready);
  block.warps[warp].ready &= ~(uint64_t{1} << lane);
  return (warp << block.lane_bits) + lane;
}

// Whoever is resumed stores where the one that left can be resumed.
void store_context(transfer_t from) { *static_cast<fcontext_t*>(from.data) = from.fctx; }

void switch_from(fcontext_t& own) {
  const int next = take_ready_thread();
  if (next >= 0) position.thread.x = next;
  fcontext_t& target = next >= 0 ? block.fibers[next].context : block.host;
  if (&target != &own) store_context(jump_fcontext(target, static_cast<void*>(&own)));
}

void suspend(const char* what) {
  Fiber& fiber = block.fibers[position.thread.x];
  fiber.waits_in = what;
  switch_from(fiber.context);
}

[[noreturn]] void run_threads(transfer_t from) {
  store_context(from);
  Thread& thread = current_thread();
  while (true) {
    thread.awaited_inputs = thread.began_products = false;
    thread.copies.clear();
    thread.products.clear();
    block.launch->kernel();
    if (!thread.awaited_inputs) fault("it ended without await_inputs");
    if (!thread.products.empty()) fault("it ended without await_products");
    --block.running;
    suspend(nullptr);
  }
}

std::string describe_deadlock() {
  std::string text = "deadlock:";
  const int count = block.launch->shape.threads;
  for (int first = 0, end = 0; first < count; first = end) {
    const char* what = block.fibers[first].waits_in;
    while (end < count && block.fibers[end].waits_in == what) ++end;
    text += fmt::format(" threads {} to {} {}{};", first, end - 1, what ? "wait in " : "have ended",
                        what ? what : "");
    if (text.size() > 400) break;
  }
  text.pop_back();
  return text;
}

void run_block() {
  const LaunchShape& shape = block.launch->shape;
  poison(block.shared - kSharedMargin, block.shared_pages.end() - block.shared + kSharedMargin);
  const int warps = shape.threads >> block.lane_bits;
  std::fill_n(block.warps.begin(), warps, WarpState{.ready = block.all_lanes});
  block.ready_warps = ~uint64_t{0} >> (64 - warps);
  for (NamedBarrier& barrier : block.barriers) {
    barrier.arrived = barrier.votes = 0;
    barrier.waiting.clear();
  }
  block.running = shape.threads;
  position.thread.x = block.backwards ? shape.threads - 1 : 0;
  switch_from(block.host);

  end_hiding();
  const bool was_copying = drop_bulk_copies();
  if (!block.fault.empty()) return;
  const std::byte* end = block.shared + shape.shared_bytes;
  if (block.running > 0) {
    block.fault = describe_deadlock();
  } else if (was_copying) {
    block.fault = "it ended before its bulk copies arrived";
  } else if (!is_poison(block.shared - kSharedMargin, kSharedMargin) ||
             !is_poison(end, block.shared_pages.end() - end)) {
    block.fault = "it wrote outside its shared memory";
  }
}

// Whatever it does not mend ends the process, when the instruction is tried again.
void on_signal(int number, siginfo_t* info, void* /*context*/) {
  if (block.launch && number == SIGSEGV && is_watched(info->si_addr)) {
    if (!current_thread().awaited_inputs)
      fault("it writes, or reads a result, before await_inputs");
    return count_as_result(info->si_addr);
  }
  signal(number, SIG_DFL);
  if (!block.launch) return;
  fmt::print(stderr, "a {} access in {}, thread {} of block ({}, {}, {})\n",
             number == SIGSEGV ? "stray" : "misaligned", block.launch->name, position.thread.x,
             position.block.x, position.block.y, position.block.z);
}

void handle_signals() {
  struct sigaction action{};
  action.sa_sigaction = on_signal;
  action.sa_flags = SA_SIGINFO | SA_NODEFER;  // A fault never returns from the handler.
  for (const int number : {SIGSEGV, SIGILL, SIGTRAP}) sigaction(number, &action, nullptr);
}

void prepare(const Launch& launch) {
  [[maybe_unused]] static const bool handles_signals = (handle_signals(), true);
  const LaunchShape& shape = launch.shape;
  block.launch = &launch;
  block.lane_bits = std::countr_zero(unsigned(launch.warp_width));
  block.all_lanes = ~uint64_t{0} >> (64 - launch.warp_width);
  block.shared = block.shared_pages.end() -
                 (shape.shared_bytes + kSharedAlignment - 1) / kSharedAlignment * kSharedAlignment;
  position = {
      .block_size = {unsigned(shape.threads), 1, 1},
      .grid_size = {unsigned(shape.blocks), unsigned(shape.blocks_y), unsigned(shape.blocks_z)},
      .warp_width = launch.warp_width};
  for (int i = 0; i < shape.threads; ++i) {
    Fiber& fiber = block.fibers[i];
    if (fiber.context) continue;
    if (!fiber.stack) fiber.stack = std::make_unique<GuardedPages>(kStackBytes);
    // Or the tops of all stacks would share a few sets of the cache.
    const size_t stagger = i % 64 * 1088;
    fiber.context = make_fcontext(fiber.stack->end() - stagger, kStackBytes - stagger, run_threads);
  }
}

// True for the last thread to come, which releases the others.
bool count_arrival(int number, int threads, bool vote) {
  if (number < 0 || number >= kBarriers || threads <= 0 || threads % position.warp_width != 0) {
    fault(fmt::format("there is no barrier {} for {} threads", number, threads));
  }
  NamedBarrier& barrier = block.barriers[number];
  if (barrier.arrived > 0 && barrier.expected != threads) {
    fault(
        fmt::format("barrier {} is for {} threads and for {}", number, barrier.expected, threads));
  }
  barrier.expected = threads;
  barrier.votes += vote;
  if (++barrier.arrived < threads) return false;
  block.votes[position.thread.x] = barrier.votes;
  for (const int thread : barrier.waiting) {
    block.votes[thread] = barrier.votes;
    make_ready(thread);
  }
  barrier.waiting.clear();
  barrier.arrived = barrier.votes = 0;
  block.backwards = !block.backwards;
  return true;
}

}  // namespace

void run(const Launch& launch) {
  // Not by turns, or a kernel that is every second launch would always get the same order.
  static std::minstd_rand orders;  // NOLINT(bugprone-random-generator-seed)
  const unsigned order = orders() >> 8;
  prepare(launch);
  block.hides_results = launch.starts_early;
  if (launch.starts_early) hide_results();
  const Index& grid = position.grid_size;
  const uint64_t count = uint64_t{grid.x} * grid.y * grid.z;
  for (uint64_t i = 0; i < count && block.fault.empty(); ++i) {
    const uint64_t index = order & 2 ? count - 1 - i : i;
    position.block = {unsigned(index % grid.x), unsigned(index / grid.x % grid.y),
                      unsigned(index / grid.x / grid.y)};
    block.backwards = (order + i) % 2;
    run_block();
  }
  block.launch = nullptr;
  if (block.fault.empty()) return;
  for (Fiber& fiber : block.fibers) {
    fiber.context = nullptr;
    fiber.sleeps_on = nullptr;
  }
  const Index& at = position.block;
  fail_on_device(launch.name, fmt::format("block ({}, {}, {}): {}", at.x, at.y, at.z,
                                          std::exchange(block.fault, {})));
}

void fault(const std::string& what) {
  block.fault = fmt::format("thread {}: {}", position.thread.x, what);
  jump_fcontext(block.host, static_cast<void*>(&block.fibers[position.thread.x].context));
  __builtin_unreachable();
}

void fault(const char* what) { fault(std::string(what)); }

Thread& current_thread() { return block.threads[position.thread.x]; }

void await_inputs() {
  if (block.hides_results) sleep_on(&block.hides_results, "await_inputs");
  current_thread().awaited_inputs = true;
}

void require(MatrixUnits units, const char* what) {
  if (block.launch->matrix_units < units) fault(fmt::format("this device has no {}", what));
}

unsigned char* shared_memory() { return reinterpret_cast<unsigned char*>(block.shared); }

uint32_t shared_offset(const void* pointer) {
  if (!block.shared_pages.is_near(pointer)) fault("only dynamic shared memory has addresses here");
  return static_cast<const std::byte*>(pointer) - block.shared;
}

void check_shared(const void* pointer, size_t bytes, size_t alignment, const char* what) {
  if (reinterpret_cast<uintptr_t>(pointer) & (alignment - 1)) {
    fault(fmt::format("{} is not aligned to {} bytes", what, alignment));
  }
  const ptrdiff_t offset = static_cast<const std::byte*>(pointer) - block.shared;
  const size_t size = block.launch->shape.shared_bytes;
  if ((offset < 0 || offset + bytes > size) && block.shared_pages.is_near(pointer)) {
    fault(
        fmt::format("{} takes {} bytes at {}, of {} in shared memory", what, bytes, offset, size));
  }
}

void meet(const char* what, uint64_t mask, void* part, Combine combine) {
  const int thread = position.thread.x;
  const int lane = current_lane();
  const int first = thread - lane;
  const uint64_t own = uint64_t{1} << lane;
  mask &= block.all_lanes;
  if (!(mask & own)) fault(fmt::format("lane {} is not in the mask of {}", lane, what));
  block.fibers[thread].mask = mask;
  block.fibers[thread].combine = combine;
  block.parts[thread] = part;
  WarpState& warp = block.warps[thread >> block.lane_bits];
  warp.meeting |= own;
  if ((warp.meeting & mask) != mask) return suspend(what);

  for (uint64_t others = mask & ~own; others != 0; others &= others - 1) {
    const Fiber& other = block.fibers[first + std::countr_zero(others)];
    if (other.mask != mask) return suspend(what);  // It is still in a meeting of other lanes.
    if (other.combine != combine) fault(fmt::format("{} meets {}", what, other.waits_in));
  }
  combine(mask, &block.parts[first]);
  warp.meeting &= ~mask;
  warp.ready |= mask & ~own;
  block.ready_warps |= uint64_t{1} << (thread >> block.lane_bits);
}

int sync_threads(int barrier, int threads, bool vote) {
  if (!count_arrival(barrier, threads, vote)) {
    block.barriers[barrier].waiting.push_back(position.thread.x);
    suspend(barrier == 0 ? "__syncthreads" : "sync_at");
  }
  return block.votes[position.thread.x];
}

void arrive_at_barrier(int barrier, int threads) {
  sync_warp(block.all_lanes);  // Whole warps arrive, so no lane can come twice.
  count_arrival(barrier, threads, false);
  sync_warp(block.all_lanes);
}

void sleep_on(const void* object, const char* what) {
  block.fibers[position.thread.x].sleeps_on = object;
  suspend(what);
}

void wake(const void* object) {
  for (int thread = 0; thread < block.launch->shape.threads; ++thread) {
    if (block.fibers[thread].sleeps_on != object) continue;
    block.fibers[thread].sleeps_on = nullptr;
    make_ready(thread);
  }
}

bool has_sleepers(const void* object) {
  return std::any_of(block.fibers.begin(), block.fibers.begin() + block.launch->shape.threads,
                     [&](const Fiber& fiber) { return fiber.sleeps_on == object; });
}

}  // namespace weft::gpu::emulator
