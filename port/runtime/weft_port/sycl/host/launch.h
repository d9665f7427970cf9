// A launch's configuration, which lasts while the kernel's host function is called.
#pragma once

#include <cstdio>
#include <cstdlib>
#include <exception>
#include <utility>

#include "../../common/vector_types.h"
#include "runtime.h"

namespace weft_port {
namespace detail {

inline constexpr unsigned kMostBlocksX = 0x7fffffff;
inline constexpr unsigned kMostBlocksYZ = 65535;
inline constexpr unsigned kMostThreadsZ = 64;

class Launch {
 public:
  Launch(dim3 grid, dim3 block, size_t shared_bytes, cudaStream_t stream)
      : grid(grid),
        block(block),
        shared_bytes(shared_bytes),
        stream(stream),
        outer_(std::exchange(innermost(), this)) {}
  Launch(const Launch&) = delete;
  ~Launch() { innermost() = outer_; }

  // `make(launch, device)` gives the kernel's command.
  template <class Make>
  static void perform(const Make& make) {
    Launch* launch = innermost();
    const cudaError_t status = call([&] {
      require(launch != nullptr, cudaErrorMissingConfiguration);
      Device& device = launch->prepare();
      launch->finish(make(*launch, device));
    });
    if (launch == nullptr) return;
    launch->status = status;
    launch->was_performed = true;
  }

  // See `work_item` for the offset.
  sycl::nd_range<3> range() const {
    const size_t threads = size_t{block.x} * block.y * block.z;
#pragma clang diagnostic push
#pragma clang diagnostic ignored "-Wdeprecated-declarations"
    return {{grid.z, grid.y, grid.x * threads}, {1, 1, threads}, {block.z, block.y, block.x}};
#pragma clang diagnostic pop
  }

  dim3 grid;
  dim3 block;
  size_t shared_bytes;
  cudaStream_t stream;
  Command* diverted = nullptr;  // If set, it takes the command in place of the stream.
  cudaError_t status = cudaErrorInvalidDeviceFunction;
  bool was_performed = false;

 private:
  // Launches nest when evaluating an argument launches another kernel.
  static Launch*& innermost() {
    thread_local Launch* launch = nullptr;
    return launch;
  }

  Device& prepare() const {
    Device& device = *stream_of(stream).device;
    const auto is_within = [](size_t count, size_t most) { return count >= 1 && count <= most; };
    require(is_within(grid.x, kMostBlocksX) && is_within(grid.y, kMostBlocksYZ) &&
                is_within(grid.z, kMostBlocksYZ) && is_within(block.z, kMostThreadsZ) &&
                is_within(size_t{block.x} * block.y, device.most_threads() / block.z),
            cudaErrorInvalidConfiguration);
    require(shared_bytes <= device.shared_bytes());
    Runtime::get().publish_variables(device);
    return device;
  }

  void finish(const Command& command) const {
    if (diverted == nullptr) return submit(stream, command);
    *diverted = command;
  }

  Launch* outer_;
};

// A kernel that the migration never saw is a plain function, and has just run on the host.
struct CheckedLaunch : Launch {
  using Launch::Launch;
  ~CheckedLaunch() {
    if (was_performed || std::uncaught_exceptions() > 0) return;
    std::fputs("weft-port: a kernel was launched that has not been migrated\n", stderr);
    std::abort();
  }
};

template <class... Parameters>
void call_kernel(const void* kernel, void** arguments) {
  [&]<size_t... Index>(std::index_sequence<Index...>) {
    reinterpret_cast<void (*)(Parameters...)>(const_cast<void*>(kernel))(
        *static_cast<Parameters*>(arguments[Index])...);
  }(std::index_sequence_for<Parameters...>());
}

// Calls a kernel that is known only by its address, under the innermost Launch.
inline void call_by_address(const void* kernel, void** arguments) {
  KernelCaller caller = nullptr;
  call([&] {
    const auto found = Runtime::get().kernels.find(kernel);
    require(found != Runtime::get().kernels.end(), cudaErrorInvalidDeviceFunction);
    caller = found->second;
  });
  if (caller != nullptr) caller(kernel, arguments);
}

}  // namespace detail

// `kernel<<<grid, block>>>(x)` is written `(launch(grid, block), kernel(x))`.
inline detail::CheckedLaunch launch(dim3 grid, dim3 block, size_t shared_bytes = 0,
                                    cudaStream_t stream = nullptr) {
  return {grid, block, shared_bytes, stream};
}

// A kernel as the `void*` that cudaLaunchKernel and graph nodes take. Its type is remembered.
template <class... Parameters>
void* kernel_address(void (*kernel)(Parameters...)) {
  void* address = reinterpret_cast<void*>(kernel);
  const std::lock_guard lock(detail::api_mutex());
  detail::Runtime::get().kernels[address] = detail::call_kernel<Parameters...>;
  return address;
}

}  // namespace weft_port
