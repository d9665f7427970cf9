// Kernels and their launches. As in CUDA, a kernel is a function on the host that queues its body
// with the configuration that the caller has just set, so overloads, templates, default arguments
// and pointers to kernels all keep their meaning:
//
//     __global__ void scale(float* x, float by) { WEFT_KERNEL(x, by) { x[threadIdx.x] *= by; }; }
//     (weft_port::launch(blocks, threads), scale(x, 2));
#pragma once

#include <cstring>
#include <type_traits>

#include "context.h"
#include "host/launch.h"

namespace weft_port::detail {

// A kernel's body is a closure that holds its arguments. These carry it to the device.
template <class Body>
struct AsArgument {
  explicit AsArgument(const Body& body, Device&, Command&) : body(body) {}
  void run() const { const_cast<Body&>(body)(); }  // Each work-item has its own copy.
  Body body;
};

// CUDA copies an argument's bytes even if it has a copy constructor, which SYCL refuses.
template <class Body>
struct AsBytes {
  explicit AsBytes(const Body& body, Device&, Command&) { std::memcpy(&bytes, &body, sizeof body); }
  void run() const {
    auto own = bytes;
    reinterpret_cast<Body&>(own)();
  }
  Bytes<sizeof(Body), alignof(Body)> bytes;
};

template <class Body>
struct InMemory {
  using Copy = Bytes<sizeof(Body), alignof(Body)>;

  explicit InMemory(const Body& body, Device& device, Command& command) {
    command.kept = device.allocate(sizeof body, Space::Managed);
    bytes = static_cast<Copy*>(std::memcpy(command.kept.get(), &body, sizeof body));
  }
  void run() const {
    Copy own = *bytes;
    reinterpret_cast<Body&>(own)();
  }
  const Copy* bytes;
};

// Every SYCL device takes 1,024 bytes of arguments, and the runtime needs a few of them.
inline constexpr size_t kMostArgumentBytes = 896;

template <class Body>
using Carrier = std::conditional_t<
    (sizeof(Body) > kMostArgumentBytes), InMemory<Body>,
    std::conditional_t<std::is_trivially_copyable_v<Body>, AsArgument<Body>, AsBytes<Body>>>;

template <class Body, uint64_t Unit, int Width>
struct Kernel {
  [[sycl::reqd_sub_group_size(Width)]] void operator()(sycl::nd_item<3>) const {
#ifdef WEFT_PORT_DEVICE_PASS
    unsigned char* start = &dynamic[0];
    if (dynamic_bytes > 0) start = aligned_up(start, kDynamicSharedAlignment);
    block_context() = {tables, start, dynamic_bytes};
    carrier.run();
#endif
  }

  Carrier<Body> carrier;
  DeviceTables* tables;
  sycl::local_accessor<unsigned char> dynamic;
  uint32_t dynamic_bytes;
};

template <uint64_t Unit, int Width, class Body>
Command kernel_command(const Body& body, const Launch& launch, Device& device) {
  Command command{cudaGraphNodeTypeKernel, 1};
  const Carrier<Body> carrier(body, device, command);
  const auto bytes = static_cast<uint32_t>(launch.shared_bytes);
  command.record = [carrier, bytes, range = launch.range(), tables = device.tables()](
                       sycl::handler& handler, size_t) {
    const sycl::local_accessor<unsigned char> dynamic(
        bytes == 0 ? 1 : bytes + kDynamicSharedAlignment, handler);
    handler.parallel_for(range, Kernel<Body, Unit, Width>{carrier, tables, dynamic, bytes});
  };
  return command;
}

// `Width` is 0 for a kernel that is built for every width.
template <uint64_t Unit, int Width>
struct KernelStub {
  template <class Body>
  void operator<<(const Body& body) const {
    Launch::perform([&](const Launch& launch, Device& device) {
      if constexpr (Width != 0) {
        return kernel_command<Unit, Width>(body, launch, device);
      } else {
        switch (device.warp_size()) {
          case 16: return kernel_command<Unit, 16>(body, launch, device);
          case 64: return kernel_command<Unit, 64>(body, launch, device);
          default: return kernel_command<Unit, 32>(body, launch, device);
        }
      }
    });
  }
};

}  // namespace weft_port::detail

// Stands before a kernel's body, and names all its parameters. They are listed because the host and
// the device must agree on them, whatever the body hides behind __CUDA_ARCH__.
#define WEFT_KERNEL(...) WEFT_KERNEL_FOR_WARP(WEFT_PORT_WARP_SIZE, __VA_ARGS__)
#define WEFT_KERNEL_FOR_WARP(width, ...) \
  ::weft_port::detail::KernelStub<WEFT_PORT_UNIT, (width)>() << [__VA_ARGS__]() mutable->void
