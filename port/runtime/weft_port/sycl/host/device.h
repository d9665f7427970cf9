// One device: its streams and their order, its memory, and what its kernels have reported.
#pragma once

#include <algorithm>
#include <cstdlib>
#include <deque>
#include <list>
#include <map>
#include <mutex>
#include <thread>

#include "../context.h"
#include "console_reader.h"
#include "errors.h"
#include "work.h"

inline constexpr unsigned cudaStreamDefault = 0;
inline constexpr unsigned cudaStreamNonBlocking = 1;

namespace weft_port::detail {

// Held through every call of the API, except while it waits for a device.
inline std::mutex& api_mutex() {
  static std::mutex mutex;
  return mutex;
}

inline void wait_unlocked(const std::vector<sycl::event>& events) {
  struct Unlocked {
    Unlocked() { api_mutex().unlock(); }
    ~Unlocked() { api_mutex().lock(); }
  } unlocked;
  sycl::event::wait_and_throw(events);
}

enum class Space { Device, Pinned, Managed, Registered };

class Device {
 public:
  static constexpr size_t kAlignment = 256;

  Device(const sycl::device& device, int ordinal)
      : sycl_(device),
        ordinal_(ordinal),
        warp_size_(choose_warp_size(device)),
        most_threads_(std::min<size_t>(1024, info<sycl::info::device::max_work_group_size>())),
        shared_bytes_(std::min<size_t>(
            227 << 10, info<sycl::info::device::local_mem_size>() - 2 * kDynamicSharedAlignment)),
        service_(make_queue()),
        legacy_(make_stream(cudaStreamDefault)) {}

  template <class Descriptor>
  typename Descriptor::return_type info() const {
    return sycl_.get_info<Descriptor>();
  }
  const sycl::device& sycl_device() const { return sycl_; }
  sycl::context context() const { return service_.get_context(); }
  int ordinal() const { return ordinal_; }
  int warp_size() const { return warp_size_; }
  void use_warp_size(int size) {
    if (size == 0) size = choose_warp_size(sycl_);
    require(size == warp_size_ || (WEFT_PORT_WARP_SIZE == 0 && runs_warps_of(sycl_, size)));
    warp_size_ = size;
  }
  size_t most_threads() const { return most_threads_; }
  size_t shared_bytes() const { return shared_bytes_; }

  std::shared_ptr<void> allocate(size_t bytes, Space space) {
    release_finished();
    const sycl::usm::alloc kind = space == Space::Device   ? sycl::usm::alloc::device
                                  : space == Space::Pinned ? sycl::usm::alloc::host
                                                           : sycl::usm::alloc::shared;
    require(bytes <= info<sycl::info::device::global_mem_size>(), cudaErrorMemoryAllocation);
    const size_t padded = (bytes + kAlignment - 1) / kAlignment * kAlignment;
    void* memory = sycl::aligned_alloc(kAlignment, padded, service_, kind);
    require(memory != nullptr, cudaErrorMemoryAllocation);
    return {memory, [queue = service_](void* owned) { sycl::free(owned, queue); }};
  }

  // At once, outside every stream.
  void copy_now(void* to, const void* from, size_t bytes) {
    service_.memcpy(to, from, bytes).wait();
  }

  DeviceTables* tables() {
    if (tables_ == nullptr) make_tables();
    return static_cast<DeviceTables*>(tables_.get());
  }

  cudaStream_t make_stream(unsigned flags) {
    streams_.remove_if([](const CUstream_st& stream) {
      return stream.is_destroyed && std::ranges::all_of(stream.pending(), is_complete);
    });
    return &streams_.emplace_back(CUstream_st{this, make_queue(), flags});
  }
  bool owns(cudaStream_t handle) const {
    return std::ranges::any_of(streams_, [&](const CUstream_st& stream) {
      return &stream == handle && !stream.is_destroyed;
    });
  }
  cudaStream_t legacy_stream() const { return legacy_; }
  cudaStream_t thread_stream() {
    cudaStream_t& stream = thread_streams_[std::this_thread::get_id()];
    if (stream == nullptr) stream = make_stream(cudaStreamDefault);
    return stream;
  }

  // The legacy stream waits for every blocking stream, and each of those waits for it.
  void order_with_legacy(CUstream_st& stream) {
    const auto follow = [&](const CUstream_st& other) {
      for (const sycl::event& event : other.pending()) stream.awaited.push_back(event);
    };
    if (&stream == legacy_) {
      for (CUstream_st& other : streams_) {
        if (std::exchange(other.has_work_since_legacy, false)) follow(other);
      }
    } else if (stream.flags != cudaStreamNonBlocking &&
               std::exchange(stream.legacy_commands_seen, legacy_commands_) != legacy_commands_) {
      follow(*legacy_);
    }
  }

  void note_work(CUstream_st& stream) {
    if (&stream == legacy_) {
      ++legacy_commands_;
    } else if (stream.flags != cudaStreamNonBlocking) {
      stream.has_work_since_legacy = true;
    }
  }

  // Queues a command, or adds it to the graph that the stream is capturing.
  void submit(CUstream_st& stream, const Command& command) {
    if (stream.point.is_open()) {
      require(!stream.point.capture->is_spoiled, cudaErrorStreamCaptureInvalidated);
      stream.point.last = {stream.point.capture->graph->add(command, stream.point.last)};
      return;
    }
    const std::shared_ptr<void> kept = command.on_queue ? command.on_queue() : command.kept;
    order_with_legacy(stream);
    for (size_t step = 0; step < command.steps; ++step) {
      stream.last = stream.queue.submit([&](sycl::handler& handler) {
        handler.depends_on(stream.awaited);
        command.record(handler, step);
      });
      stream.awaited.clear();
      note_work(stream);
    }
    if (kept != nullptr) kept_.push_back({stream.pending(), kept});
  }

  // Waits, prints what kernels have printed, and throws if one has failed.
  void wait(const std::vector<sycl::event>& events) {
    wait_unlocked(events);
    release_finished();
    if (has_news_ != nullptr && *static_cast<volatile uint32_t*>(has_news_.get()) != 0) read_news();
    require_healthy();
  }
  void wait_for_all() { wait(all_pending()); }

  // After a failed kernel every call fails, until the device is reset.
  cudaError_t fault() const { return fault_; }
  void require_healthy() const { require(fault_ == cudaSuccess, fault_); }

  void reset() {
    wait_unlocked(all_pending());
    if (has_news_ != nullptr) read_news();
    streams_.clear();
    thread_streams_.clear();
    kept_.clear();
    variables.clear();
    declarations_seen = 0;
    tables_ = nullptr;
    fault_ = cudaSuccess;
    legacy_ = make_stream(cudaStreamDefault);
  }

  unsigned flags = 0;
  std::map<int, size_t> limits;

  // The device's copies of variables by their symbols.
  std::map<const void*, std::shared_ptr<void>> variables;
  size_t declarations_seen = 0;

 private:
  struct Kept {
    std::vector<sycl::event> until;
    std::shared_ptr<void> memory;
  };

  static bool runs_warps_of(const sycl::device& device, int size) {
    const std::vector<size_t> sizes = device.get_info<sycl::info::device::sub_group_sizes>();
    return (size == 16 || size == 32 || size == 64) && std::ranges::count(sizes, size) > 0;
  }

  // A native build takes the width that the environment names, or else 32, 16 or 64.
  static int choose_warp_size(const sycl::device& device) {
    const auto has = [&](int size) { return runs_warps_of(device, size); };
    int size = WEFT_PORT_WARP_SIZE;
    if (size == 0) {
      const char* asked = std::getenv("WEFT_PORT_WARP_SIZE");
      size = asked != nullptr ? std::atoi(asked) : has(32) ? 32 : has(16) ? 16 : 64;
    }
    if (has(size)) return size;
    std::string others;
    for (int other : {16, 32, 64}) others += has(other) ? " " + std::to_string(other) : "";
    std::fprintf(stderr, "weft-port: %s cannot run warps of %d; WEFT_PORT_WARP_SIZE can be:%s\n",
                 device.get_info<sycl::info::device::name>().c_str(), size, others.c_str());
    throw cudaErrorInitializationError;
  }

  sycl::queue make_queue() const {
    const auto rethrow = [](const sycl::exception_list& exceptions) {
      for (const std::exception_ptr& exception : exceptions) std::rethrow_exception(exception);
    };
    return sycl::queue(
        sycl_, rethrow,
        {sycl::property::queue::in_order(), sycl::property::queue::enable_profiling()});
  }

  void make_tables() {
    has_news_ = allocate(sizeof(uint32_t), Space::Pinned);
    auto* has_news = new (has_news_.get()) uint32_t{0};
    tables_ = allocate(sizeof(DeviceTables), Space::Device);
    service_.memset(tables(), 0, sizeof(DeviceTables));
    const bool is_cpu = sycl_.is_cpu();
    copy_now(&tables()->has_news, &has_news, sizeof has_news);
    copy_now(&tables()->is_cpu, &is_cpu, sizeof is_cpu);
  }

  std::vector<sycl::event> all_pending() const {
    std::vector<sycl::event> events;
    for (const CUstream_st& stream : streams_) {
      for (const sycl::event& event : stream.pending()) events.push_back(event);
    }
    return events;
  }

  void release_finished() {
    while (!kept_.empty() && std::ranges::all_of(kept_.front().until, is_complete)) {
      kept_.pop_front();
    }
  }

  // No kernel may run while the console is emptied, so this wait keeps the lock.
  void read_news() {
    sycl::event::wait(all_pending());
    *static_cast<uint32_t*>(has_news_.get()) = 0;
    DeviceTables::Status status{};
    copy_now(&status, &tables()->status, sizeof status);
    std::vector<unsigned char> records(std::min(status.console_used, DeviceTables::kConsoleBytes));
    if (!records.empty()) {
      copy_now(records.data(), tables()->console, records.size());
      service_.memset(tables()->console, 0, records.size());
      records.push_back(0);
      ConsoleReader(records.data()).print_all();
    }
    service_.memset(&tables()->status, 0, sizeof status).wait();
    if (status.console_used > DeviceTables::kConsoleBytes) {
      std::fprintf(stderr,
                   "weft-port: kernels printed over %u bytes between two waits; the rest "
                   "is lost\n",
                   DeviceTables::kConsoleBytes);
    }
    if (status.fault == Fault::Assert) fault_ = cudaErrorAssert;
    if (status.fault == Fault::Trap) fault_ = cudaErrorLaunchFailure;
  }

  sycl::device sycl_;
  int ordinal_;
  int warp_size_;
  size_t most_threads_;
  size_t shared_bytes_;
  sycl::queue service_;
  std::list<CUstream_st> streams_;
  cudaStream_t legacy_;
  uint64_t legacy_commands_ = 0;
  std::map<std::thread::id, cudaStream_t> thread_streams_;
  std::deque<Kept> kept_;
  std::shared_ptr<void> tables_;
  std::shared_ptr<void> has_news_;
  cudaError_t fault_ = cudaSuccess;
};

}  // namespace weft_port::detail
