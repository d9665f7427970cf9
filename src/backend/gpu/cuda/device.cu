#include <algorithm>

#include "backend/gpu/cuda/launch.cuh"
#include "backend/gpu/runtime_errors.h"

namespace weft::gpu {
namespace {

constexpr int kOldestMajor = 8;

cudaStream_t stream_of(const Device& device) { return static_cast<cudaStream_t>(device.stream()); }
cudaEvent_t event_of(const Handle& event) { return static_cast<cudaEvent_t>(event.get()); }

void queue_copy(const Device& device, void* to, const void* from, size_t bytes,
                cudaMemcpyKind kind) {
  if (bytes > 0) check(cudaMemcpyAsync(to, from, bytes, kind, stream_of(device)), "a copy");
}

#ifdef WEFT_PORT

std::string why_no_device(cudaError_t status) {
  if (status != cudaErrorNoDevice) return cudaGetErrorString(status);
#ifdef __HIP__
  return "ROCm finds no AMD GPU; it needs access to /dev/kfd";
#else
  return "SYCL finds no device; an Intel GPU needs its Level Zero or OpenCL driver";
#endif
}

void ask_for_warps_of(int width) {
  if (weft_port::use_warp_size(width) == cudaSuccess) return;
  cudaGetLastError();
  check(weft_port::use_warp_size(0), "starting the device");
}

// On AMD and Intel, matrix instructions are emulated, which is slower than the plain kernels.
MatrixUnits choose_units(const cudaDeviceProp& properties, std::optional<MatrixUnits> most) {
  return most && properties.warpSize == 32 ? std::min(*most, MatrixUnits::Warp) : MatrixUnits::None;
}

#else

// The runtime gives one message for a driver that is missing and one that is too old.
std::string why_no_device(cudaError_t status) {
  if (status != cudaErrorInsufficientDriver) return cudaGetErrorString(status);
  int version = 0;
  cudaDriverGetVersion(&version);
  if (version == 0) return "no NVIDIA driver is installed";
  const auto major = [](int number) { return std::to_string(number / 1000); };
  return "the NVIDIA driver is for CUDA " + major(version) + "; install one for CUDA " +
         major(CUDART_VERSION);
}

void ask_for_warps_of(int) {}  // NVIDIA has one width.

MatrixUnits choose_units(const cudaDeviceProp& properties, std::optional<MatrixUnits> most) {
  const MatrixUnits own = properties.major == 9 ? MatrixUnits::Warpgroup : MatrixUnits::Warp;
  return std::min(own, most.value_or(own));
}

#endif

}  // namespace

void check(cudaError_t status, const char* doing) {
  if (status == cudaSuccess) return;
  cudaGetLastError();  // Or the next call would report it again.
  fail_on_device(doing, cudaGetErrorString(status));
}

Device::Device(std::optional<MatrixUnits> most, int warp_width) {
  int count = 0;
  const cudaError_t status = cudaGetDeviceCount(&count);
  if (status != cudaSuccess) fail_to_find_device(why_no_device(status));
  ask_for_warps_of(warp_width);
  cudaDeviceProp properties{};
  check(cudaGetDeviceProperties(&properties, 0), "describing the device");
  if (properties.major < kOldestMajor) {
    fail_to_find_device(std::string(properties.name) + " is older than compute capability 8.0");
  }
  info_ = {.name = properties.name,
           .warp_width = properties.warpSize,
           .multiprocessors = properties.multiProcessorCount,
           .shared_bytes = properties.sharedMemPerBlockOptin,
           .matrix_units = choose_units(properties, most),
           .overlaps_launches = properties.major >= 9,
           .has_graphs = true};
  cudaStream_t stream = nullptr;
  check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking), "starting the device");
  stream_ = stream;
}

Device::~Device() { cudaStreamDestroy(stream_of(*this)); }

size_t Device::free_memory() const {
  size_t free = 0;
  size_t total = 0;
  check(cudaMemGetInfo(&free, &total), "asking for free memory");
  return free;
}

Memory Device::allocate(size_t bytes) {
  void* memory = nullptr;
  const cudaError_t status = cudaMalloc(&memory, std::max<size_t>(bytes, 1));
  if (status == cudaErrorMemoryAllocation) {
    cudaGetLastError();
    fail_to_allocate(info_.name, bytes, free_memory());
  }
  check(status, "an allocation");
  return {static_cast<std::byte*>(memory), [](std::byte* owned) { cudaFree(owned); }};
}

// On a stream of its own, which no graph records.
Memory Device::allocate_zeroed(size_t bytes) {
  Memory memory = allocate(bytes);
  check(cudaMemsetAsync(memory.get(), 0, bytes, cudaStreamPerThread), "clearing memory");
  check(cudaStreamSynchronize(cudaStreamPerThread), "clearing memory");
  return memory;
}

Memory Device::allocate_pinned(size_t bytes) {
  void* memory = nullptr;
  check(cudaMallocHost(&memory, std::max<size_t>(bytes, 1)), "pinning host memory");
  return {static_cast<std::byte*>(memory), [](std::byte* owned) { cudaFreeHost(owned); }};
}

void Device::upload(void* to, const void* from, size_t bytes) {
  queue_copy(*this, to, from, bytes, cudaMemcpyHostToDevice);
}

void Device::download(void* to, const void* from, size_t bytes) {
  queue_copy(*this, to, from, bytes, cudaMemcpyDeviceToHost);
}

void Device::copy(void* to, const void* from, size_t bytes) {
  queue_copy(*this, to, from, bytes, cudaMemcpyDeviceToDevice);
}

Handle Device::make_event() {
  cudaEvent_t event = nullptr;
  check(cudaEventCreate(&event), "making an event");
  return {event, [](cudaEvent_t owned) { cudaEventDestroy(owned); }};
}

void Device::signal(const Handle& event) {
  check(cudaEventRecord(event_of(event), stream_of(*this)), "queueing an event");
}

void Device::wait(const Handle& event) { check(cudaEventSynchronize(event_of(event)), "a step"); }

double Device::seconds_between(const Handle& first, const Handle& second) {
  float milliseconds = 0;
  check(cudaEventElapsedTime(&milliseconds, event_of(first), event_of(second)), "reading a time");
  return milliseconds / 1000.0;
}

void Device::finish() { check(cudaStreamSynchronize(stream_of(*this)), "a step"); }

void Device::begin_graph() {
  check(cudaStreamBeginCapture(stream_of(*this), cudaStreamCaptureModeRelaxed),
        "recording a graph");
}

Handle Device::end_graph() {
  cudaGraph_t graph = nullptr;
  check(cudaStreamEndCapture(stream_of(*this), &graph), "recording a graph");
  cudaGraphExec_t runnable = nullptr;
  const cudaError_t status = cudaGraphInstantiate(&runnable, graph);
  cudaGraphDestroy(graph);
  check(status, "preparing a graph");
  return {runnable, [](cudaGraphExec_t owned) { cudaGraphExecDestroy(owned); }};
}

void Device::replay(const Handle& graph) {
  check(cudaGraphLaunch(static_cast<cudaGraphExec_t>(graph.get()), stream_of(*this)),
        "replaying a graph");
}

}  // namespace weft::gpu
