// gpu::Device on OpenCL.

#include "backend/opencl/queue.h"

namespace weft::gpu {

using opencl::check;
using opencl::OwnedEvent;
using opencl::Queue;

Device::~Device() { delete &Queue::of(*this); }

size_t Device::free_memory() const { return Queue::of(*this).allocator().free_memory(); }

Memory Device::allocate(size_t bytes) {
  return Queue::of(*this).allocator().allocate(bytes, false);
}

// A recording holds only launches, so this goes ahead of it.
Memory Device::allocate_zeroed(size_t bytes) {
  Memory memory = allocate(bytes);
  Queue::of(*this).allocator().clear(memory.get(), bytes);
  return memory;
}

Memory Device::allocate_pinned(size_t bytes) {
  return Queue::of(*this).allocator().allocate(bytes, true);
}

void Device::upload(void* to, const void* from, size_t bytes) { copy(to, from, bytes); }
void Device::download(void* to, const void* from, size_t bytes) { copy(to, from, bytes); }

void Device::copy(void* to, const void* from, size_t bytes) {
  Queue::of(*this).allocator().copy(to, from, bytes);
}

Handle Device::make_event() { return std::make_shared<OwnedEvent>(); }

void Device::signal(const Handle& event) {
  cl_command_queue queue = Queue::of(*this).get();
  cl_event marker = nullptr;
  check(clEnqueueMarkerWithWaitList(queue, 0, nullptr, &marker), "queueing an event");
  static_cast<OwnedEvent*>(event.get())->reset(marker);
  check(clFlush(queue), "starting a step");
}

void Device::wait(const Handle& event) {
  cl_event marker = static_cast<OwnedEvent*>(event.get())->get();
  if (marker) check(clWaitForEvents(1, &marker), "a step");
}

double Device::seconds_between(const Handle& first, const Handle& second) {
  const auto time_of = [](const Handle& event) {
    return opencl::value_from<cl_long>(clGetEventProfilingInfo,
                                       static_cast<OwnedEvent*>(event.get())->get(),
                                       CL_PROFILING_COMMAND_END);
  };
  return 1e-9 * static_cast<double>(time_of(second) - time_of(first));
}

void Device::finish() { check(clFinish(Queue::of(*this).get()), "a step"); }

void Device::begin_graph() { Queue::of(*this).begin_recording(); }
Handle Device::end_graph() { return Queue::of(*this).end_recording(); }
void Device::replay(const Handle& graph) { static_cast<opencl::Recording*>(graph.get())->replay(); }

}  // namespace weft::gpu
