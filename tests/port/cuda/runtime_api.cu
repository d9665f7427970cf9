// The runtime API: errors, devices, memory, streams, events, launches by pointer, and graphs.
#include <atomic>
#include <chrono>
#include <numeric>
#include <thread>

#include "expect.cuh"

// Appends a digit, so that the number shows the order of launches.
__global__ void append(int* number, int digit) { *number = 10 * *number + digit; }

void pause_for(int milliseconds) {
  std::this_thread::sleep_for(std::chrono::milliseconds(milliseconds));
}

// Holds a stream until it is opened.
class Gate {
 public:
  explicit Gate(cudaStream_t stream) { OK(cudaLaunchHostFunc(stream, wait, this)); }

  // After a time in which work that was wrongly not held would have run.
  void open() {
    pause_for(30);
    is_open_ = true;
  }

 private:
  static void CUDART_CB wait(void* gate) {
    while (!static_cast<Gate*>(gate)->is_open_) pause_for(1);
  }

  std::atomic<bool> is_open_{false};
};

struct Stream {
  explicit Stream(unsigned flags = cudaStreamDefault) {
    OK(cudaStreamCreateWithFlags(&handle, flags));
  }
  ~Stream() { OK(cudaStreamDestroy(handle)); }
  operator cudaStream_t() const { return handle; }
  cudaStream_t handle = nullptr;
};

struct Event {
  explicit Event(unsigned flags = cudaEventDefault) {
    OK(cudaEventCreateWithFlags(&handle, flags));
  }
  ~Event() { OK(cudaEventDestroy(handle)); }
  operator cudaEvent_t() const { return handle; }
  cudaEvent_t handle = nullptr;
};

void the_last_error_stays_until_its_thread_takes_it() {
  EXPECT_EQ(cudaSetDevice(99), cudaErrorInvalidDevice);
  OK(cudaDeviceSynchronize());
  std::thread([] { OK(cudaGetLastError()); }).join();
  EXPECT_EQ(cudaPeekAtLastError(), cudaErrorInvalidDevice);
  EXPECT_EQ(cudaGetLastError(), cudaErrorInvalidDevice);
  OK(cudaGetLastError());
  EXPECT_EQ(std::strcmp(cudaGetErrorName(cudaErrorNotReady), "cudaErrorNotReady"), 0);
}

void a_bad_launch_is_an_error_and_runs_nothing() {
  Buffer<int> number(1);
  const auto is_refused = [&](dim3 grid, dim3 block, size_t shared_bytes) {
    append<<<grid, block, shared_bytes>>>(number, 1);
    return cudaGetLastError() != cudaSuccess;
  };
  EXPECT(is_refused(0, 1, 0));
  EXPECT(is_refused(1, 1025, 0));
  EXPECT(is_refused(1, dim3(32, 32, 2), 0));
  EXPECT(is_refused(dim3(1, 65536), 1, 0));
  EXPECT(is_refused(1, 1, 1 << 20));
  EXPECT_EQ(number.read()[0], 0);
}

void properties_attributes_and_occupancy_agree() {
  cudaDeviceProp device{};
  OK(cudaGetDeviceProperties(&device, 0));
  int value = 0;
  OK(cudaDeviceGetAttribute(&value, cudaDevAttrMultiProcessorCount, 0));
  EXPECT(value > 0 && value == device.multiProcessorCount && device.name[0] != 0);
  cudaFuncAttributes kernel{};
  OK(cudaFuncSetAttribute(append, cudaFuncAttributeMaxDynamicSharedMemorySize, 50000));
  OK(cudaFuncGetAttributes(&kernel, append));
  EXPECT_EQ(kernel.maxDynamicSharedSizeBytes, 50000);
  OK(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&value, append, 256, 0));
  EXPECT_EQ(value, device.maxThreadsPerMultiProcessor / 256);
  OK(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&value, append, 32, 40000));
  EXPECT_EQ(value, device.sharedMemPerMultiprocessor / 40000);
  int grid = 0;
  OK(cudaOccupancyMaxPotentialBlockSize(&grid, &value, append, 0, 512));
  EXPECT_EQ(value, 512);
  EXPECT_EQ(grid * 512, device.multiProcessorCount * device.maxThreadsPerMultiProcessor);
}

cudaMemoryType type_of(const void* pointer) {
  cudaPointerAttributes attributes{};
  OK(cudaPointerGetAttributes(&attributes, pointer));
  return attributes.type;
}

void kernels_reach_pinned_and_stream_ordered_memory() {
  const Stream stream;
  int* pinned = nullptr;
  int* mapped = nullptr;
  int* ordered = nullptr;
  OK(cudaHostAlloc(&pinned, 8, cudaHostAllocMapped));
  OK(cudaHostGetDevicePointer(&mapped, pinned, 0));
  OK(cudaMallocAsync(&ordered, 4, stream));
  EXPECT_EQ(type_of(pinned + 1), cudaMemoryTypeHost);
  EXPECT_EQ(type_of(&stream), cudaMemoryTypeUnregistered);
  pinned[0] = 1;
  append<<<1, 1, 0, stream>>>(mapped, 2);
  OK(cudaMemcpyAsync(ordered, pinned, 4, cudaMemcpyDefault, stream));
  append<<<1, 1, 0, stream>>>(ordered, 3);
  OK(cudaMemcpyAsync(pinned + 1, ordered, 4, cudaMemcpyDeviceToHost, stream));
  OK(cudaFreeAsync(ordered, stream));
  OK(cudaStreamSynchronize(stream));
  EXPECT_EQ(pinned[1], 123);
  OK(cudaFreeHost(pinned));
}

void the_host_reaches_managed_memory() {
  int* managed = nullptr;
  OK(cudaMallocManaged(&managed, 4));
  EXPECT_EQ(type_of(managed), cudaMemoryTypeManaged);
  *managed = 4;
  append<<<1, 1>>>(managed, 2);
  OK(cudaDeviceSynchronize());
  EXPECT_EQ(*managed, 42);
  OK(cudaFree(managed));
}

void misused_memory_is_an_error() {
  char* memory = nullptr;
  char on_host[2048] = {};
  FAILS(cudaMalloc(&memory, size_t{1} << 60), cudaErrorMemoryAllocation);
  OK(cudaMalloc(&memory, 1024));
  EXPECT_EQ(reinterpret_cast<size_t>(memory) % 256, 0);
  EXPECT_EQ(type_of(memory + 1023), cudaMemoryTypeDevice);
  FAILS(cudaMemcpy(memory + 1, on_host, 1024, cudaMemcpyHostToDevice), cudaErrorInvalidValue);
  FAILS(cudaMemset(memory, 0, 1025), cudaErrorInvalidValue);
  OK(cudaFree(memory));
  FAILS(cudaFree(memory), cudaErrorInvalidValue);
  OK(cudaFree(nullptr));
  OK(cudaMemcpy(nullptr, nullptr, 0, cudaMemcpyHostToDevice));
}

void pitched_copies_keep_to_their_box() {
  constexpr int kWidth = 10, kHeight = 4, kDepth = 3;
  std::vector<char> source(kWidth * kHeight * kDepth);
  std::iota(source.begin(), source.end(), 0);
  cudaPitchedPtr volume{};
  OK(cudaMalloc3D(&volume, make_cudaExtent(kWidth, kHeight, kDepth)));
  OK(cudaMemset2D(volume.ptr, volume.pitch, 127, kWidth, kHeight * kDepth));
  cudaMemcpy3DParms copy{};
  copy.srcPtr = make_cudaPitchedPtr(source.data(), kWidth, kWidth, kHeight);
  copy.dstPtr = volume;
  copy.dstPos = make_cudaPos(2, 1, 1);
  copy.extent = make_cudaExtent(5, 2, 2);
  copy.kind = cudaMemcpyHostToDevice;
  OK(cudaMemcpy3D(&copy));
  std::vector<char> seen(source.size());
  OK(cudaMemcpy2D(seen.data(), kWidth, volume.ptr, volume.pitch, kWidth, kHeight * kDepth,
                  cudaMemcpyDeviceToHost));
  for (int i = 0; i < kWidth * kHeight * kDepth; ++i) {
    const int x = i % kWidth - 2, y = i / kWidth % kHeight - 1, z = i / kWidth / kHeight - 1;
    const bool is_inside = x >= 0 && x < 5 && y >= 0 && y < 2 && z >= 0;
    EXPECT_EQ(seen[i], is_inside ? (z * kHeight + y) * kWidth + x : 127);
  }
  OK(cudaFree(volume.ptr));
}

void an_asynchronous_copy_has_read_pageable_memory_when_it_returns() {
  const Stream stream;
  Buffer<int> number(1);
  int value = 5;
  OK(cudaLaunchHostFunc(stream, [](void*) { pause_for(30); }, nullptr));
  OK(cudaMemcpyAsync(number, &value, sizeof value, cudaMemcpyHostToDevice, stream));
  *static_cast<volatile int*>(&value) = 6;
  EXPECT_EQ(number.read()[0], 5);
}

void the_default_stream_takes_turns_with_blocking_streams_only() {
  const Stream first;
  const Stream second;
  const Stream apart(cudaStreamNonBlocking);
  Buffer<int> number(1);
  Gate gate(first);
  append<<<1, 1, 0, first>>>(number, 2);
  append<<<1, 1>>>(number, 3);
  append<<<1, 1, 0, second>>>(number, 4);
  append<<<1, 1, 0, apart>>>(number, 1);
  OK(cudaStreamSynchronize(apart));
  EXPECT_EQ(cudaStreamQuery(second), cudaErrorNotReady);
  OK(cudaGetLastError());
  gate.open();
  EXPECT_EQ(number.read()[0], 1234);
}

void events_order_streams_and_measure_time() {
  const Stream first(cudaStreamNonBlocking);
  const Stream second(cudaStreamNonBlocking);
  const Event start;
  const Event end;
  const Event untimed(cudaEventDisableTiming);
  Buffer<int> number(1);
  float milliseconds = 0;
  OK(cudaEventQuery(end));
  OK(cudaEventRecord(start, first));
  OK(cudaEventSynchronize(start));
  Gate gate(first);
  append<<<1, 1, 0, first>>>(number, 1);
  OK(cudaEventRecord(end, first));
  OK(cudaStreamWaitEvent(second, end));
  append<<<1, 1, 0, second>>>(number, 2);
  OK(cudaEventRecord(untimed, second));
  EXPECT_EQ(cudaEventQuery(end), cudaErrorNotReady);
  gate.open();
  OK(cudaEventSynchronize(untimed));
  EXPECT_EQ(number.read()[0], 12);
  OK(cudaEventElapsedTime(&milliseconds, start, end));
  EXPECT(milliseconds >= 29 && milliseconds < 20000);
  FAILS(cudaEventElapsedTime(&milliseconds, start, untimed), cudaErrorInvalidResourceHandle);
}

void a_destroyed_stream_finishes_its_kernels_and_callbacks() {
  int* number = nullptr;
  OK(cudaMallocHost(&number, 4));
  *number = 0;
  const auto callback = [](cudaStream_t, cudaError_t status, void* data) {
    pause_for(30);
    *static_cast<int*>(data) *= status == cudaSuccess ? 7 : 0;
  };
  {
    const Stream stream;
    append<<<1, 1, 0, stream>>>(number, 1);
    OK(cudaStreamAddCallback(stream, callback, number, 0));
    append<<<1, 1, 0, stream>>>(number, 2);
  }
  OK(cudaDeviceSynchronize());
  EXPECT_EQ(*number, 72);
  OK(cudaFreeHost(number));
}

void kernels_launch_by_pointer() {
  Buffer<int> number(1);
  int* address = number;
  int digit = 1;
  void* arguments[] = {&address, &digit};
  OK(cudaLaunchKernel(append, 1, 1, arguments));
  digit = 2;
  const void* erased = (const void*)append;
  OK(cudaLaunchKernel(erased, 1, 1, arguments, 0, nullptr));
  cudaLaunchConfig_t config{};
  config.gridDim = config.blockDim = dim3(1);
  OK(cudaLaunchKernelEx(&config, append, address, short{3}));
  config.blockDim = dim3(2048);
  EXPECT(cudaLaunchKernelEx(&config, append, address, 4) != cudaSuccess);
  EXPECT(cudaGetLastError() != cudaSuccess);
  EXPECT_EQ(number.read()[0], 123);
}

void a_capture_runs_nothing_and_replays_with_its_forks() {
  const Stream stream;
  const Stream side;
  const Event fork;
  const Event join;
  Buffer<int> number(1);
  OK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeRelaxed));
  append<<<1, 1, 0, stream>>>(number, 1);
  OK(cudaEventRecord(fork, stream));
  OK(cudaStreamWaitEvent(side, fork));
  append<<<1, 1, 0, side>>>(number, 2);
  OK(cudaEventRecord(join, side));
  OK(cudaStreamWaitEvent(stream, join));
  append<<<1, 1, 0, stream>>>(number, 3);
  cudaGraph_t graph = nullptr;
  OK(cudaStreamEndCapture(stream, &graph));
  size_t nodes = 0;
  OK(cudaGraphGetNodes(graph, nullptr, &nodes));
  EXPECT_EQ(nodes, 3);
  cudaGraphExec_t runnable = nullptr;
  OK(cudaGraphInstantiate(&runnable, graph));
  OK(cudaGraphDestroy(graph));
  EXPECT_EQ(number.read()[0], 0);
  OK(cudaGraphLaunch(runnable, stream));
  OK(cudaGraphLaunch(runnable, side));
  EXPECT_EQ(number.read()[0], 123123);
  OK(cudaGraphExecDestroy(runnable));
}

void a_wait_spoils_a_capture() {
  const Stream stream;
  cudaGraph_t graph = nullptr;
  OK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  FAILS(cudaStreamSynchronize(stream), cudaErrorStreamCaptureUnsupported);
  FAILS(cudaStreamEndCapture(stream, &graph), cudaErrorStreamCaptureInvalidated);
  OK(cudaStreamSynchronize(stream));
}

void a_built_graph_follows_its_edges_and_takes_new_arguments() {
  Buffer<int> number(1);
  int* address = number;
  int digit = 5;
  void* arguments[] = {&address, &digit};
  cudaKernelNodeParams kernel{};
  kernel.func = (void*)append;
  kernel.gridDim = kernel.blockDim = dim3(1);
  kernel.kernelParams = arguments;
  const cudaMemsetParams fill{address, 0, 300, 4, 1, 1};
  cudaGraph_t graph = nullptr;
  cudaGraphNode_t appends = nullptr;
  cudaGraphNode_t fills = nullptr;
  OK(cudaGraphCreate(&graph, 0));
  OK(cudaGraphAddKernelNode(&appends, graph, nullptr, 0, &kernel));
  OK(cudaGraphAddMemsetNode(&fills, graph, nullptr, 0, &fill));
  OK(cudaGraphAddDependencies(graph, &fills, &appends, nullptr, 1));
  digit = 6;
  cudaGraphExec_t runnable = nullptr;
  OK(cudaGraphInstantiate(&runnable, graph));
  OK(cudaGraphLaunch(runnable, nullptr));
  EXPECT_EQ(number.read()[0], 3005);
  OK(cudaGraphExecKernelNodeSetParams(runnable, appends, &kernel));
  OK(cudaGraphLaunch(runnable, nullptr));
  EXPECT_EQ(number.read()[0], 3006);
  OK(cudaGraphExecDestroy(runnable));
  OK(cudaGraphDestroy(graph));
}

cudaGraphExec_t instantiated(cudaGraph_t graph) {
  cudaGraphExec_t runnable = nullptr;
  OK(cudaGraphInstantiate(&runnable, graph));
  OK(cudaGraphDestroy(graph));
  return runnable;
}

void each_launch_of_a_graph_allocates_anew() {
  const Stream stream;
  int* number = nullptr;
  cudaGraph_t graph = nullptr;
  OK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  OK(cudaMallocAsync(&number, 4, stream));
  OK(cudaMemsetAsync(number, 0, 4, stream));
  append<<<1, 1, 0, stream>>>(number, 7);
  OK(cudaStreamEndCapture(stream, &graph));
  const cudaGraphExec_t allocates = instantiated(graph);
  cudaGraphNode_t node = nullptr;
  OK(cudaGraphCreate(&graph, 0));
  OK(cudaGraphAddMemFreeNode(&node, graph, nullptr, 0, number));
  const cudaGraphExec_t frees = instantiated(graph);
  for (int launch = 0; launch < 3; ++launch) {
    int value = 0;
    OK(cudaGraphLaunch(allocates, stream));
    OK(cudaMemcpy(&value, number, 4, cudaMemcpyDeviceToHost));
    EXPECT_EQ(value, 7);
    OK(launch == 1 ? cudaGraphLaunch(frees, stream) : cudaFree(number));
  }
  OK(cudaGraphExecDestroy(frees));
  OK(cudaGraphExecDestroy(allocates));
}

void memory_from_a_graph_or_a_pool_outlives_it() {
  cudaMemAllocNodeParams wanted{};
  wanted.poolProps.allocType = cudaMemAllocationTypePinned;
  wanted.poolProps.location = {cudaMemLocationTypeDevice, 0};
  wanted.bytesize = 4;
  cudaGraph_t graph = nullptr;
  cudaGraphNode_t node = nullptr;
  OK(cudaGraphCreate(&graph, 0));
  OK(cudaGraphAddMemAllocNode(&node, graph, nullptr, 0, &wanted));
  const cudaGraphExec_t allocates = instantiated(graph);
  OK(cudaGraphLaunch(allocates, nullptr));
  OK(cudaGraphExecDestroy(allocates));
  cudaMemPool_t pool = nullptr;
  void* pooled = nullptr;
  OK(cudaMemPoolCreate(&pool, &wanted.poolProps));
  OK(cudaMallocFromPoolAsync(&pooled, 4, pool, nullptr));
  OK(cudaMemPoolDestroy(pool));
  for (void* memory : {wanted.dptr, pooled}) {
    int value = 4;
    OK(cudaMemcpy(memory, &value, 4, cudaMemcpyHostToDevice));
    append<<<1, 1>>>(static_cast<int*>(memory), 2);
    OK(cudaMemcpy(&value, memory, 4, cudaMemcpyDeviceToHost));
    EXPECT_EQ(value, 42);
    OK(cudaFree(memory));
  }
}

__device__ int counter = 8;

void a_reset_restores_variables() {
  int value = 1;
  OK(cudaMemcpyToSymbol(counter, &value, sizeof value));
  OK(cudaDeviceReset());
  void* address = nullptr;
  OK(cudaGetSymbolAddress(&address, counter));
  append<<<1, 1>>>(static_cast<int*>(address), 1);
  OK(cudaMemcpyFromSymbol(&value, counter, sizeof value));
  EXPECT_EQ(value, 81);
}

int main() {
  RUN(the_last_error_stays_until_its_thread_takes_it);
  RUN(a_bad_launch_is_an_error_and_runs_nothing);
  RUN(properties_attributes_and_occupancy_agree);
  RUN(kernels_reach_pinned_and_stream_ordered_memory);
  RUN(the_host_reaches_managed_memory);
  RUN(misused_memory_is_an_error);
  RUN(pitched_copies_keep_to_their_box);
  RUN(an_asynchronous_copy_has_read_pageable_memory_when_it_returns);
  RUN(the_default_stream_takes_turns_with_blocking_streams_only);
  RUN(events_order_streams_and_measure_time);
  RUN(a_destroyed_stream_finishes_its_kernels_and_callbacks);
  RUN(kernels_launch_by_pointer);
  RUN(a_capture_runs_nothing_and_replays_with_its_forks);
  RUN(a_wait_spoils_a_capture);
  RUN(a_built_graph_follows_its_edges_and_takes_new_arguments);
  RUN(each_launch_of_a_graph_allocates_anew);
  RUN(memory_from_a_graph_or_a_pool_outlives_it);
  RUN(a_reset_restores_variables);
  return verdict();
}
