// A run of commands as one SYCL graph, which the driver takes in a single submission.
#pragma once

#include <algorithm>

#include "device.h"

namespace weft_port::detail {

// Callbacks would cut a graph into parts, and some devices cannot record fills.
inline bool can_record(const Device& device, const std::vector<Command>& commands) {
  const auto is_recordable = [](const Command& command) {
    return command.type == cudaGraphNodeTypeKernel || (command.steps == 0 && !command.on_queue);
  };
  return device.sycl_device().has(sycl::aspect::ext_oneapi_limited_graph) &&
         std::ranges::all_of(commands, is_recordable) &&
         std::ranges::any_of(commands, [](const Command& command) { return command.steps > 0; });
}

// One command that does the work of all, one after another.
inline Command record_graph(const Device& device, const std::vector<Command>& commands,
                            const std::vector<size_t>& order) {
  namespace experimental = sycl::ext::oneapi::experimental;
  experimental::command_graph graph(device.context(), device.sycl_device(),
                                    {experimental::property::graph::no_cycle_check()});
  std::optional<experimental::node> last;
  const auto kept = std::make_shared<std::vector<std::shared_ptr<void>>>();
  for (size_t index : order) {
    const Command& command = commands[index];
    if (command.kept != nullptr) kept->push_back(command.kept);
    for (size_t step = 0; step < command.steps; ++step) {
      const auto record = [&](sycl::handler& handler) { command.record(handler, step); };
      last = last ? graph.add(record, {experimental::property::node::depends_on(*last)})
                  : graph.add(record);
    }
  }
  const auto replay = [runnable = graph.finalize()](sycl::handler& handler, size_t) {
    handler.ext_oneapi_graph(runnable);
  };
  return {cudaGraphNodeTypeGraph, 1, replay, kept->empty() ? nullptr : kept};
}

}  // namespace weft_port::detail
