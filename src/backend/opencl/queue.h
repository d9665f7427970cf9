#pragma once

#include <map>

#include "backend/gpu/device.h"
#include "backend/opencl/allocator.h"
#include "backend/opencl/context.h"
#include "backend/opencl/recording.h"

namespace weft::opencl {

// What stands behind a gpu::Device: one in-order queue, with its memory and kernels.
class Queue {
 public:
  Queue(Context& context, const Target& target);

  static Queue& of(const gpu::Device& device) { return *static_cast<Queue*>(device.stream()); }

  const Target& target() const { return target_; }
  cl_command_queue get() const { return queue_.get(); }
  Allocator& allocator() { return allocator_; }

  cl_kernel kernel(const Program& program, const char* function);
  void submit(cl_kernel kernel, const Range& range, const char* name);

  void begin_recording() { recording_ = std::make_shared<Recording>(context_.device(), get()); }
  std::shared_ptr<Recording> end_recording();

 private:
  Context& context_;
  Target target_;
  Owned<cl_command_queue, clReleaseCommandQueue> queue_;
  Allocator allocator_;
  std::map<std::pair<Program, std::string_view>, OwnedKernel> kernels_;
  std::shared_ptr<Recording> recording_;
};

std::shared_ptr<gpu::Device> open_device(std::optional<int> index, const Wishes& wishes);

// The fewest that any device must have in a work-group.
inline constexpr int kFewItems = 64;

struct Launch {
  const char* name;  // For counts and profiles. A literal, as is `function`.
  const char* function;
  int groups = 1;
  int groups_y = 1;
  int items = kFewItems;
  bool follows_addresses = false;
};

// Pointers are addresses on the device, and all else is passed by value.
template <class... Arguments>
void launch(gpu::Device& device, const Program& program, const Launch& shape,
            const Arguments&... arguments) {
  static_assert((!std::is_same_v<Arguments, bool> && ...), "a kernel takes an int");
  if (shape.groups == 0 || shape.groups_y == 0) return;
  Queue& queue = Queue::of(device);
  cl_kernel kernel = queue.kernel(program, shape.function);
  if (device.is_rehearsing()) return;
  cl_uint index = 0;
  const auto pass = [&]<class T>(const T& argument) {
    if constexpr (std::is_pointer_v<T>) {
      queue.allocator().set_argument(kernel, index++, argument);
    } else {
      check(clSetKernelArg(kernel, index++, sizeof argument, &argument), shape.name);
    }
  };
  (pass(arguments), ...);
  if (shape.follows_addresses) queue.allocator().allow_indirect_access(kernel);
  const size_t items = shape.items;
  device.before_launch();
  queue.submit(kernel, {{items * shape.groups, static_cast<size_t>(shape.groups_y)}, {items, 1}},
               shape.name);
  device.count_launch(shape.name);
}

inline const Target& target_of(const gpu::Device& device) { return Queue::of(device).target(); }

}  // namespace weft::opencl
