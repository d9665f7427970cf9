// What the handles of the runtime API point to: streams, events and graphs.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "../qualifiers.h"

struct CUstream_st;
struct CUevent_st;
struct CUgraph_st;
struct CUgraphNode_st;
struct CUgraphExec_st;
using cudaStream_t = CUstream_st*;
using cudaEvent_t = CUevent_st*;
using cudaGraph_t = CUgraph_st*;
using cudaGraphNode_t = CUgraphNode_st*;
using cudaGraphExec_t = CUgraphExec_st*;

#define cudaStreamLegacy (reinterpret_cast<cudaStream_t>(1))
#define cudaStreamPerThread (reinterpret_cast<cudaStream_t>(2))

enum cudaGraphNodeType {
  cudaGraphNodeTypeKernel,
  cudaGraphNodeTypeMemcpy,
  cudaGraphNodeTypeMemset,
  cudaGraphNodeTypeHost,
  cudaGraphNodeTypeGraph,
  cudaGraphNodeTypeEmpty,
  cudaGraphNodeTypeMemAlloc = 10,
  cudaGraphNodeTypeMemFree,
};

namespace weft_port::detail {

class Device;

// A kernel, copy or callback, which can be queued any number of times.
struct Command {
  cudaGraphNodeType type = cudaGraphNodeTypeKernel;
  size_t steps = 0;  // Each is one SYCL command.
  std::function<void(sycl::handler&, size_t step)> record = nullptr;
  std::shared_ptr<void> kept = nullptr;  // Memory that must outlive it.

  // If set, it is called each time the command is queued, and gives that memory.
  std::function<std::shared_ptr<void>()> on_queue = nullptr;
};

using Nodes = std::vector<cudaGraphNode_t>;

// From cudaStreamBeginCapture to cudaStreamEndCapture, which takes the graph.
struct Capture {
  std::unique_ptr<CUgraph_st> graph;
  cudaStream_t origin = nullptr;
  bool is_spoiled = false;
};

// A place in a capture: what comes next depends on `last`.
struct CapturePoint {
  std::shared_ptr<Capture> capture;
  Nodes last;

  bool is_open() const { return capture != nullptr && capture->graph != nullptr; }
};

inline bool is_complete(const sycl::event& event) {
  return event.get_info<sycl::info::event::command_execution_status>() ==
         sycl::info::event_command_status::complete;
}

}  // namespace weft_port::detail

struct CUgraphNode_st {
  weft_port::detail::Command command;
  weft_port::detail::Nodes dependencies;
  cudaGraph_t graph;
  size_t index;  // In the graph.
};

struct CUgraph_st {
  cudaGraphNode_t add(weft_port::detail::Command command, weft_port::detail::Nodes dependencies) {
    nodes.emplace_back(
        new CUgraphNode_st{std::move(command), std::move(dependencies), this, nodes.size()});
    return nodes.back().get();
  }

  std::vector<std::unique_ptr<CUgraphNode_st>> nodes;
};

struct CUstream_st {
  weft_port::detail::Device* device;
  sycl::queue queue;
  unsigned flags = 0;
  bool is_destroyed = false;  // Its work still counts, until that has ended.

  // What the next command must follow, and a wait for the stream must wait for.
  std::optional<sycl::event> last;
  std::vector<sycl::event> awaited;

  // Orders the stream against the legacy one, which counts the commands that it has queued.
  bool has_work_since_legacy = false;
  uint64_t legacy_commands_seen = 0;

  weft_port::detail::CapturePoint point;

  std::vector<sycl::event> pending() const {
    std::vector<sycl::event> events = awaited;
    if (last) events.push_back(*last);
    return events;
  }
};

struct CUevent_st {
  unsigned flags = 0;
  weft_port::detail::Device* device = nullptr;
  std::optional<sycl::event> recorded;
  weft_port::detail::CapturePoint point;
};
