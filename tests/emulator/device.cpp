// gpu::Device on the CPU. Queued work runs only when the host waits for it.
#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <chrono>
#include <cstring>
#include <deque>
#include <map>
#include <mutex>
#include <optional>

#include "backend/gpu/runtime_errors.h"
#include "base/error.h"
#include "emulator/block.h"
#include "emulator/early_access.h"
#include "emulator/emulator.h"
#include "emulator/memory.h"

namespace weft::gpu {
namespace {

using Clock = std::chrono::steady_clock;
using Work = std::function<void()>;
using Graph = std::vector<Work>;

constexpr size_t kMemoryBytes = size_t{2} << 30;
constexpr size_t kAlignment = 256;
constexpr int kMaxOuterBlocks = 65535;

struct Stream {
  std::optional<Graph> recording;
};

struct Event {
  int queued = 0;
  int reached = 0;
  Clock::time_point time;
};

// It ends as near to the end of its pages as its alignment allows.
struct Allocation {
  Allocation(size_t size, bool on_host)
      : pages(size + kAlignment),
        begin(pages.end() - (size + kAlignment - 1) / kAlignment * kAlignment),
        bytes(size),
        is_pinned(on_host) {}

  emulator::GuardedPages pages;
  std::byte* begin;
  size_t bytes;
  bool is_pinned;
};

// Devices share one queue, as they share the kernels' static shared memory.
struct Runtime {
  std::mutex mutex;
  std::deque<Work> queue;
  std::map<const std::byte*, std::unique_ptr<Allocation>, std::greater<>> allocations;
  size_t used_bytes = 0;
} runtime;

thread_local const DeviceInfo* chosen_info = nullptr;

Stream& stream_of(const Device& device) { return *static_cast<Stream*>(device.stream()); }
Event& event_of(const Handle& event) { return *static_cast<Event*>(event.get()); }

void submit(const Device& device, Work work) {
  if (std::optional<Graph>& graph = stream_of(device).recording) {
    graph->push_back(std::move(work));
  } else {
    runtime.queue.push_back(std::move(work));
  }
}

void run_next() {
  const Work work = std::move(runtime.queue.front());
  runtime.queue.pop_front();
  try {
    work();
  } catch (const Error&) {
    runtime.queue.clear();
    throw;
  }
}

void run_all() {
  while (!runtime.queue.empty()) run_next();
}

void refuse_while_recording(const Device& device, const char* doing) {
  if (stream_of(device).recording) fail_on_device(doing, "a graph is being recorded");
}

const Allocation* find_allocation(const void* pointer, size_t bytes) {
  const auto* first = static_cast<const std::byte*>(pointer);
  const auto found = runtime.allocations.lower_bound(first);
  if (found == runtime.allocations.end()) return nullptr;
  const Allocation& allocation = *found->second;
  return first + bytes <= allocation.begin + allocation.bytes ? &allocation : nullptr;
}

bool is_pinned(const void* pointer, size_t bytes) {
  const Allocation* allocation = find_allocation(pointer, bytes);
  return allocation && allocation->is_pinned;
}

void check_on_device(const void* pointer, size_t bytes) {
  const Allocation* allocation = find_allocation(pointer, bytes);
  if (!allocation || allocation->is_pinned) {
    fail_on_device("a copy", fmt::format("its {} bytes are not all in one allocation", bytes));
  }
}

// Like the real one, it waits for all queued work.
void release(std::byte* memory) {
  const std::lock_guard lock(runtime.mutex);
  try {
    run_all();
    const Allocation& owned = *runtime.allocations.at(memory);
    const std::byte* end = memory + owned.bytes;
    if (!emulator::is_poison(owned.pages.begin(), memory - owned.pages.begin()) ||
        !emulator::is_poison(end, owned.pages.end() - end)) {
      fail("something wrote just outside an allocation of {} bytes", owned.bytes);
    }
    emulator::stop_watching(owned.pages);
    if (!owned.is_pinned) runtime.used_bytes -= owned.bytes;
  } catch (const Error& error) {
    fmt::print(stderr, "{}\n", error.what());
    std::abort();
  }
  runtime.allocations.erase(memory);
}

enum class Kind { Poisoned, Zeroed, Pinned };

Memory reserve(const DeviceInfo& info, size_t bytes, Kind kind) {
  const std::lock_guard lock(runtime.mutex);
  if (kind != Kind::Pinned) {
    const size_t free = kMemoryBytes - runtime.used_bytes;
    if (bytes > free) fail_to_allocate(info.name, bytes, free);
    runtime.used_bytes += bytes;
  }
  auto allocation = std::make_unique<Allocation>(bytes, kind == Kind::Pinned);
  std::byte* memory = allocation->begin;
  emulator::GuardedPages& pages = allocation->pages;
  if (kind == Kind::Zeroed) {
    // The pages between stay untouched, or each launch would pay to protect a whole cache.
    emulator::poison(pages.begin(), memory - pages.begin());
    emulator::poison(memory + bytes, pages.end() - (memory + bytes));
  } else {
    pages.poison_all();
  }
  if (info.overlaps_launches && kind != Kind::Pinned) emulator::watch(pages);
  runtime.allocations[memory] = std::move(allocation);
  return {memory, release};
}

}  // namespace

DeviceInfo emulator::describe_device(int warp_width, MatrixUnits units) {
  WEFT_ASSERT(warp_width == 32 || units == MatrixUnits::None);
  // The least that such a device has: any at all, sm_89 and sm_90.
  constexpr size_t kSharedKibibytes[] = {48, 99, 227};
  return {.name = "an emulated GPU",
          .warp_width = warp_width,
          .multiprocessors = 4,
          .shared_bytes = kSharedKibibytes[static_cast<int>(units)] << 10,
          .matrix_units = units,
          .overlaps_launches = units == MatrixUnits::Warpgroup,
          .has_graphs = true};
}

std::shared_ptr<Device> emulator::make_device(const DeviceInfo& info) {
  chosen_info = &info;
  return std::make_shared<Device>();
}

void emulator::enqueue(Device& device, const char* name, const LaunchShape& shape, Work kernel) {
  const DeviceInfo& info = device.info();
  if (shape.threads <= 0 || shape.threads > 1024 || shape.threads % info.warp_width != 0) {
    fail_on_device(name, fmt::format("a block of {} threads is not up to 1024 in whole warps of {}",
                                     shape.threads, info.warp_width));
  }
  if (std::min({shape.blocks, shape.blocks_y, shape.blocks_z}) < 0 ||
      std::max(shape.blocks_y, shape.blocks_z) > kMaxOuterBlocks) {
    fail_on_device(name, fmt::format("there is no grid of {} by {} by {} blocks", shape.blocks,
                                     shape.blocks_y, shape.blocks_z));
  }
  if (shape.shared_bytes > info.shared_bytes) {
    fail_on_device(name, fmt::format("it asks for {} bytes of shared memory, of {}",
                                     shape.shared_bytes, info.shared_bytes));
  }
  // Hiding results is slow, so it grows rarer.
  const uint64_t earlier = device.launches().contains(name) ? device.launches().at(name) : 0;
  const bool starts_early = info.overlaps_launches && (earlier < 8 || std::has_single_bit(earlier));
  const Launch launch{
      name, shape, info.warp_width, info.matrix_units, starts_early, std::move(kernel)};
  const std::lock_guard lock(runtime.mutex);
  submit(device, [launch] { run(launch); });
}

Device::Device(std::optional<MatrixUnits> most, int warp_width) {
  if (chosen_info) {
    info_ = *std::exchange(chosen_info, nullptr);
  } else {
    const int width = warp_width > 0 ? warp_width : 32;
    const MatrixUnits own = width == 32 ? MatrixUnits::Warpgroup : MatrixUnits::None;
    info_ = emulator::describe_device(width, std::min(own, most.value_or(own)));
  }
  stream_ = new Stream;
}

Device::~Device() { delete &stream_of(*this); }

size_t Device::free_memory() const {
  const std::lock_guard lock(runtime.mutex);
  return kMemoryBytes - runtime.used_bytes;
}

Memory Device::allocate(size_t bytes) { return reserve(info_, bytes, Kind::Poisoned); }
Memory Device::allocate_zeroed(size_t bytes) { return reserve(info_, bytes, Kind::Zeroed); }
Memory Device::allocate_pinned(size_t bytes) { return reserve(info_, bytes, Kind::Pinned); }

void Device::upload(void* to, const void* from, size_t bytes) {
  if (bytes == 0) return;
  const std::lock_guard lock(runtime.mutex);
  check_on_device(to, bytes);
  if (is_pinned(from, bytes))
    return submit(*this, [=] { emulator::copy_between_kernels(to, from, bytes); });
  refuse_while_recording(*this, "a copy from memory that is not pinned");
  submit(*this, [to, staged = std::string(static_cast<const char*>(from), bytes)] {
    emulator::copy_between_kernels(to, staged.data(), staged.size());
  });
}

void Device::download(void* to, const void* from, size_t bytes) {
  if (bytes == 0) return;
  const std::lock_guard lock(runtime.mutex);
  check_on_device(from, bytes);
  submit(*this, [=] { emulator::copy_between_kernels(to, from, bytes); });
  if (is_pinned(to, bytes)) return;
  refuse_while_recording(*this, "a copy to memory that is not pinned");
  run_all();
}

void Device::copy(void* to, const void* from, size_t bytes) {
  if (bytes == 0) return;
  const std::lock_guard lock(runtime.mutex);
  check_on_device(to, bytes);
  check_on_device(from, bytes);
  const ptrdiff_t distance = static_cast<char*>(to) - static_cast<const char*>(from);
  if (static_cast<size_t>(std::abs(distance)) < bytes) fail_on_device("a copy", "it overlaps");
  submit(*this, [=] { emulator::copy_between_kernels(to, from, bytes); });
}

Handle Device::make_event() { return std::make_shared<Event>(); }

void Device::signal(const Handle& event) {
  const std::lock_guard lock(runtime.mutex);
  refuse_while_recording(*this, "queueing an event");
  ++event_of(event).queued;
  submit(*this, [event] {
    ++event_of(event).reached;
    event_of(event).time = Clock::now();
  });
}

void Device::wait(const Handle& event) {
  const std::lock_guard lock(runtime.mutex);
  while (event_of(event).reached < event_of(event).queued && !runtime.queue.empty()) run_next();
}

double Device::seconds_between(const Handle& first, const Handle& second) {
  const std::lock_guard lock(runtime.mutex);
  for (const Event& event : {event_of(first), event_of(second)}) {
    if (event.queued == 0 || event.reached < event.queued) {
      fail_on_device("reading a time", "its event has not been reached");
    }
  }
  return std::chrono::duration<double>(event_of(second).time - event_of(first).time).count();
}

void Device::finish() {
  const std::lock_guard lock(runtime.mutex);
  refuse_while_recording(*this, "a wait");
  run_all();
}

void Device::begin_graph() {
  refuse_while_recording(*this, "recording a graph");
  stream_of(*this).recording.emplace();
}

Handle Device::end_graph() {
  std::optional<Graph> graph = std::exchange(stream_of(*this).recording, std::nullopt);
  if (!graph) fail_on_device("recording a graph", "none was begun");
  return std::make_shared<Graph>(std::move(*graph));
}

void Device::replay(const Handle& graph) {
  const std::lock_guard lock(runtime.mutex);
  for (const Work& work : *static_cast<const Graph*>(graph.get())) submit(*this, work);
}

}  // namespace weft::gpu
