// The state that a whole program shares, and the frame around each call of the runtime API.
#pragma once

#include <map>
#include <memory>
#include <set>
#include <vector>

#include "device.h"

namespace weft_port::detail {

struct Allocation {
  std::shared_ptr<void> memory;  // Null if it is the program's own, and only registered.
  size_t bytes;
  Space space;
  Device* device;
};

struct Symbol {
  size_t bytes;
  bool is_managed;
  std::shared_ptr<void> managed_copy = nullptr;
};

// Calls a kernel with the arguments that an array points to.
using KernelCaller = void (*)(const void* kernel, void** arguments);

class Runtime {
 public:
  // It is never destroyed, since the destructors of globals may still free memory.
  static Runtime& get() {
    static Runtime& runtime = *new Runtime;
    return runtime;
  }

  // SYCL's default device, and the others of its kind. ONEAPI_DEVICE_SELECTOR chooses among them.
  int device_count() {
    if (found_.empty()) find_devices();
    return static_cast<int>(found_.size());
  }

  Device& device(int ordinal) {
    const int count = device_count();
    require(ordinal >= 0 && ordinal < count, cudaErrorInvalidDevice);
    std::unique_ptr<Device>& device = devices_[ordinal];
    if (device == nullptr) device = std::make_unique<Device>(found_[ordinal], ordinal);
    return *device;
  }

  static int& current_ordinal() {
    thread_local int ordinal = 0;
    return ordinal;
  }

  cudaError_t fault() const {
    const bool is_started = !devices_.empty() && devices_[current_ordinal()] != nullptr;
    return is_started ? devices_[current_ordinal()]->fault() : cudaSuccess;
  }

  bool is_stream(cudaStream_t stream) const {
    return std::ranges::any_of(
        devices_, [&](const auto& device) { return device != nullptr && device->owns(stream); });
  }

  // The allocation that holds an address, with its start, or null.
  std::pair<const char* const, Allocation>* find(const void* pointer) {
    const auto* address = static_cast<const char*>(pointer);
    auto after = allocations.upper_bound(address);
    if (after == allocations.begin()) return nullptr;
    --after;
    return address < after->first + after->second.bytes ? &*after : nullptr;
  }

  // Runs before main, so it leaves the devices alone.
  void declare(const void* address, uint64_t key, Symbol symbol) {
    const std::lock_guard lock(api_mutex());
    symbols.try_emplace(address, symbol);
    declarations_.push_back({key, const_cast<void*>(address)});
  }

  void* copy_of(const void* address, Device& device) {
    const auto found = symbols.find(address);
    require(found != symbols.end(), cudaErrorInvalidSymbol);
    Symbol& symbol = found->second;
    auto& copy = symbol.is_managed ? symbol.managed_copy : device.variables[address];
    if (copy == nullptr) {
      copy = device.allocate(symbol.bytes, symbol.is_managed ? Space::Managed : Space::Device);
      device.copy_now(copy.get(), address, symbol.bytes);
    }
    return copy.get();
  }

  // Enters in a device's table the variables that were declared since its last launch.
  void publish_variables(Device& device) {
    if (device.declarations_seen == declarations_.size()) return;
    constexpr uint32_t kSlots = DeviceTables::kVariableSlots;
    require(declarations_.size() < kSlots, cudaErrorLaunchOutOfResources);
    std::vector<VariableSlot> slots(kSlots);
    for (const VariableSlot& declared : declarations_) {
      uint32_t at = declared.key % kSlots;
      while (slots[at].key != 0 && slots[at].key != declared.key) at = (at + 1) % kSlots;
      slots[at] = {declared.key, copy_of(declared.address, device)};
    }
    device.copy_now(device.tables()->variables, slots.data(), kSlots * sizeof(VariableSlot));
    device.declarations_seen = declarations_.size();
  }

  std::map<const char*, Allocation> allocations;
  std::map<const void*, Symbol> symbols;
  std::map<const void*, KernelCaller> kernels;
  std::map<const void*, int> dynamic_shared_limits;
  std::set<cudaEvent_t> events;

 private:
  void find_devices() {
    require(!sycl::device::get_devices().empty(), cudaErrorNoDevice);
    const sycl::device best;
    found_ = best.get_platform().get_devices(best.get_info<sycl::info::device::device_type>());
    devices_.resize(found_.size());
    // SYCL does not survive an exit while kernels run. A static is also destroyed by dlclose.
    static const struct Finish {
      ~Finish() { get().finish(); }
    } finish_at_exit;
  }

  void finish() {
    const std::lock_guard lock(api_mutex());
    for (const std::unique_ptr<Device>& device : devices_) {
      try {
        if (device != nullptr) device->wait_for_all();
      } catch (...) {  // No caller is left to tell.
      }
    }
  }

  std::vector<sycl::device> found_;
  std::vector<std::unique_ptr<Device>> devices_;
  std::vector<VariableSlot> declarations_;  // Each with its symbol's address.
};

inline Device& any_current_device() { return Runtime::get().device(Runtime::current_ordinal()); }

inline Device& current_device() {
  Device& device = any_current_device();
  device.require_healthy();
  return device;
}

inline CUstream_st& stream_of(cudaStream_t handle) {
  Device& device = current_device();
#ifdef CUDA_API_PER_THREAD_DEFAULT_STREAM
  if (handle == nullptr) handle = cudaStreamPerThread;
#endif
  if (handle == nullptr || handle == cudaStreamLegacy) return *device.legacy_stream();
  if (handle == cudaStreamPerThread) return *device.thread_stream();
  require(Runtime::get().is_stream(handle), cudaErrorInvalidResourceHandle);
  return *handle;
}

inline void submit(cudaStream_t handle, const Command& command) {
  CUstream_st& stream = stream_of(handle);
  stream.device->submit(stream, command);
}

// The events that a wait for a stream waits for. No wait can be captured.
inline std::vector<sycl::event> pending_in(CUstream_st& stream) {
  if (stream.point.is_open()) {
    stream.point.capture->is_spoiled = true;
    throw cudaErrorStreamCaptureUnsupported;
  }
  if (&stream == stream.device->legacy_stream()) stream.device->order_with_legacy(stream);
  return stream.pending();
}

inline void wait_for(cudaStream_t handle) {
  CUstream_st& stream = stream_of(handle);
  stream.device->wait(pending_in(stream));
}

// For the catch block of `call`.
inline cudaError_t record_current_exception() {
  cudaError_t error = cudaErrorMemoryAllocation;
  try {
    throw;
  } catch (cudaError_t thrown) {
    error = thrown;
  } catch (const sycl::exception& exception) {
    error = error_for(exception);
  } catch (const std::bad_alloc&) {
  }
  if (error != cudaErrorNotReady) last_error() = error;
  return error;
}

// Runs the body of an API function. Its error is returned, and kept for cudaGetLastError.
template <class Body>
cudaError_t call(const Body& body) {
  const std::lock_guard lock(api_mutex());
  try {
    body();
    return cudaSuccess;
  } catch (...) {
    return record_current_exception();
  }
}

inline void* managed_copy(const void* symbol) {
  void* copy = nullptr;
  const cudaError_t error =
      call([&] { copy = Runtime::get().copy_of(symbol, any_current_device()); });
  if (error == cudaSuccess) return copy;
  std::fprintf(stderr, "weft-port: a __managed__ variable: %s\n", cudaGetErrorString(error));
  std::abort();
}

}  // namespace weft_port::detail

inline cudaError_t cudaPeekAtLastError() {
  using namespace weft_port::detail;
  const std::lock_guard lock(api_mutex());
  return last_error() != cudaSuccess ? last_error() : Runtime::get().fault();
}

inline cudaError_t cudaGetLastError() {
  const cudaError_t error = cudaPeekAtLastError();
  weft_port::detail::last_error() = cudaSuccess;
  return error;
}
