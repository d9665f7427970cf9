// The runtime API: graphs, captured or built by hand. A graph of kernels becomes a SYCL graph where
// the device has those. Any other is replayed by queueing its nodes one after another.
#pragma once

#include "../../common/graph_types.h"
#include "functions.h"
#include "pools.h"
#include "recorded_graph.h"
#include "streams.h"
#include "transfers.h"

enum cudaStreamCaptureMode {
  cudaStreamCaptureModeGlobal,
  cudaStreamCaptureModeThreadLocal,
  cudaStreamCaptureModeRelaxed,
};

enum cudaStreamCaptureStatus {
  cudaStreamCaptureStatusNone,
  cudaStreamCaptureStatusActive,
  cudaStreamCaptureStatusInvalidated,
};

enum cudaGraphExecUpdateResult {
  cudaGraphExecUpdateSuccess,
  cudaGraphExecUpdateError,
  cudaGraphExecUpdateErrorTopologyChanged,
};

struct cudaGraphExecUpdateResultInfo {
  cudaGraphExecUpdateResult result;
  cudaGraphNode_t errorNode, errorFromNode;
};

struct cudaHostNodeParams {
  cudaHostFn_t fn;
  void* userData;
};

// A copy of a graph's commands, which outlives it.
struct CUgraphExec_st {
  explicit CUgraphExec_st(const CUgraph_st& graph) : origin(&graph) {
    std::vector<size_t> waiting;
    std::vector<std::vector<size_t>> followers(graph.nodes.size());
    for (const auto& node : graph.nodes) {
      commands.push_back(node->command);
      waiting.push_back(node->dependencies.size());
      if (node->dependencies.empty()) order.push_back(node->index);
      for (cudaGraphNode_t before : node->dependencies) {
        followers[before->index].push_back(node->index);
      }
    }
    for (size_t done = 0; done < order.size(); ++done) {
      for (size_t follower : followers[order[done]]) {
        if (--waiting[follower] == 0) order.push_back(follower);
      }
    }
    const bool has_no_cycle = order.size() == commands.size();
    weft_port::detail::require(has_no_cycle);
  }

  const CUgraph_st* origin;
  std::vector<weft_port::detail::Command> commands;  // By node.
  std::vector<size_t> order;
  std::optional<sycl::event> last;  // Of its latest launch.

  // All the commands as one, for each device that has launched them since they last changed.
  std::map<const weft_port::detail::Device*, weft_port::detail::Command> recorded;
};

namespace weft_port::detail {

// `make` gives the node's command.
template <class Make>
cudaError_t add_node(cudaGraphNode_t* node, cudaGraph_t graph, const cudaGraphNode_t* after,
                     size_t count, const Make& make) {
  return call([&] {
    require(node != nullptr && graph != nullptr && (after != nullptr || count == 0));
    const Nodes dependencies(after, after + count);
    for (cudaGraphNode_t other : dependencies) require(other != nullptr && other->graph == graph);
    *node = graph->add(make(), dependencies);
  });
}

// Calls the kernel, to get the command that it would have queued.
inline cudaError_t make_kernel_command(Command& command, const cudaKernelNodeParams* kernel) {
  if (kernel == nullptr || kernel->extra != nullptr) return call([] { require(false); });
  Launch launch(kernel->gridDim, kernel->blockDim, kernel->sharedMemBytes, nullptr);
  launch.diverted = &command;
  call_by_address(kernel->func, kernel->kernelParams);
  return launch.status;
}

inline Command fill_command(const cudaMemsetParams* fill) {
  require(fill != nullptr);
  const size_t width = fill->width * fill->elementSize;
  const Box box(fill->dst, fill->height == 1 ? width : fill->pitch, width, fill->height);
  if (fill->elementSize == 1) return fill_command(box, static_cast<uint8_t>(fill->value));
  if (fill->elementSize == 2) return fill_command(box, static_cast<uint16_t>(fill->value));
  require(fill->elementSize == 4);
  return fill_command(box, fill->value);
}

// Whether everything that was captured comes before the point.
inline bool is_joined(const CUgraph_st& graph, const Nodes& last) {
  std::vector<bool> is_followed(graph.nodes.size());
  for (cudaGraphNode_t node : last) is_followed[node->index] = true;
  for (const auto& node : graph.nodes) {
    for (cudaGraphNode_t before : node->dependencies) is_followed[before->index] = true;
  }
  return std::ranges::count(is_followed, false) == 0;
}

}  // namespace weft_port::detail

inline cudaError_t cudaStreamBeginCapture(cudaStream_t handle, cudaStreamCaptureMode) {
  using namespace weft_port::detail;
  return call([&] {
    CUstream_st& stream = stream_of(handle);
    require(&stream != stream.device->legacy_stream(), cudaErrorStreamCaptureUnsupported);
    require(!stream.point.is_open(), cudaErrorIllegalState);
    stream.point = {std::make_shared<Capture>(std::make_unique<CUgraph_st>(), &stream), {}};
  });
}

inline cudaError_t cudaStreamEndCapture(cudaStream_t handle, cudaGraph_t* graph) {
  using namespace weft_port::detail;
  return call([&] {
    CUstream_st& stream = stream_of(handle);
    output(graph) = nullptr;
    require(stream.point.is_open(), cudaErrorIllegalState);
    require(stream.point.capture->origin == &stream, cudaErrorStreamCaptureUnmatched);
    const CapturePoint end = std::exchange(stream.point, {});
    std::unique_ptr<CUgraph_st> captured = std::move(end.capture->graph);
    require(!end.capture->is_spoiled, cudaErrorStreamCaptureInvalidated);
    require(is_joined(*captured, end.last), cudaErrorStreamCaptureUnjoined);
    *graph = captured.release();
  });
}

inline cudaError_t cudaStreamIsCapturing(cudaStream_t stream, cudaStreamCaptureStatus* status) {
  using namespace weft_port::detail;
  return call([&] {
    const CapturePoint& point = stream_of(stream).point;
    output(status) = !point.is_open()            ? cudaStreamCaptureStatusNone
                     : point.capture->is_spoiled ? cudaStreamCaptureStatusInvalidated
                                                 : cudaStreamCaptureStatusActive;
  });
}

inline cudaError_t cudaGraphCreate(cudaGraph_t* graph, unsigned flags) {
  using namespace weft_port::detail;
  return call([&] {
    require(graph != nullptr && flags == 0);
    *graph = new CUgraph_st;
  });
}

inline cudaError_t cudaGraphDestroy(cudaGraph_t graph) {
  using namespace weft_port::detail;
  return call([&] { delete &output(graph); });
}

inline cudaError_t cudaGraphClone(cudaGraph_t* clone, cudaGraph_t graph) {
  using namespace weft_port::detail;
  return call([&] {
    require(clone != nullptr && graph != nullptr);
    cudaGraph_t copy = *clone = new CUgraph_st;
    for (const auto& node : graph->nodes) copy->add(node->command, node->dependencies);
    for (const auto& node : copy->nodes) {
      for (cudaGraphNode_t& before : node->dependencies) before = copy->nodes[before->index].get();
    }
  });
}

inline cudaError_t cudaGraphGetNodes(cudaGraph_t graph, cudaGraphNode_t* nodes, size_t* count) {
  using namespace weft_port::detail;
  return call([&] {
    require(graph != nullptr && count != nullptr);
    const size_t size = graph->nodes.size();
    for (size_t i = 0; nodes != nullptr && i < *count; ++i) {
      nodes[i] = i < size ? graph->nodes[i].get() : nullptr;
    }
    *count = nodes == nullptr ? size : std::min(size, *count);
  });
}

inline cudaError_t cudaGraphNodeGetType(cudaGraphNode_t node, cudaGraphNodeType* type) {
  using namespace weft_port::detail;
  return call([&] { output(type) = output(node).command.type; });
}

inline cudaError_t cudaGraphAddDependencies(cudaGraph_t graph, const cudaGraphNode_t* from,
                                            const cudaGraphNode_t* to, size_t count) {
  using namespace weft_port::detail;
  return call([&] {
    require(count == 0 || (from != nullptr && to != nullptr));
    for (size_t i = 0; i < count; ++i) {
      require(output(from[i]).graph == graph && output(to[i]).graph == graph);
      to[i]->dependencies.push_back(from[i]);
    }
  });
}

// CUDA 13's form. An edge's data can only let its ends overlap.
inline cudaError_t cudaGraphAddDependencies(cudaGraph_t graph, const cudaGraphNode_t* from,
                                            const cudaGraphNode_t* to, const void*, size_t count) {
  return cudaGraphAddDependencies(graph, from, to, count);
}

inline cudaError_t cudaGraphAddEmptyNode(cudaGraphNode_t* node, cudaGraph_t graph,
                                         const cudaGraphNode_t* after, size_t count) {
  using namespace weft_port::detail;
  return add_node(node, graph, after, count, [] { return Command{cudaGraphNodeTypeEmpty}; });
}

inline cudaError_t cudaGraphAddKernelNode(cudaGraphNode_t* node, cudaGraph_t graph,
                                          const cudaGraphNode_t* after, size_t count,
                                          const cudaKernelNodeParams* kernel) {
  using namespace weft_port::detail;
  Command command;
  const cudaError_t status = make_kernel_command(command, kernel);
  return status != cudaSuccess ? status
                               : add_node(node, graph, after, count, [&] { return command; });
}

inline cudaError_t cudaGraphAddMemcpyNode(cudaGraphNode_t* node, cudaGraph_t graph,
                                          const cudaGraphNode_t* after, size_t count,
                                          const cudaMemcpy3DParms* copy) {
  using namespace weft_port::detail;
  return add_node(node, graph, after, count, [&] {
    const auto [to, from] = boxes_of(copy);
    return copy_command(to, from, copy->kind);
  });
}

inline cudaError_t cudaGraphAddMemcpyNode1D(cudaGraphNode_t* node, cudaGraph_t graph,
                                            const cudaGraphNode_t* after, size_t count, void* to,
                                            const void* from, size_t bytes, cudaMemcpyKind kind) {
  using namespace weft_port::detail;
  return add_node(node, graph, after, count,
                  [&] { return copy_command({to, bytes}, {from, bytes}, kind); });
}

inline cudaError_t cudaGraphAddMemsetNode(cudaGraphNode_t* node, cudaGraph_t graph,
                                          const cudaGraphNode_t* after, size_t count,
                                          const cudaMemsetParams* fill) {
  using namespace weft_port::detail;
  return add_node(node, graph, after, count, [&] { return fill_command(fill); });
}

inline cudaError_t cudaGraphAddHostNode(cudaGraphNode_t* node, cudaGraph_t graph,
                                        const cudaGraphNode_t* after, size_t count,
                                        const cudaHostNodeParams* host) {
  using namespace weft_port::detail;
  return add_node(node, graph, after, count, [&] {
    require(output(host).fn != nullptr);
    return host_command([host = *host] { host.fn(host.userData); });
  });
}

inline cudaError_t cudaGraphAddMemAllocNode(cudaGraphNode_t* node, cudaGraph_t graph,
                                            const cudaGraphNode_t* after, size_t count,
                                            cudaMemAllocNodeParams* wanted) {
  using namespace weft_port::detail;
  return add_node(node, graph, after, count, [&] {
    Device& device = device_of(output(wanted).poolProps);
    return allocation_command(device, wanted->bytesize, wanted->dptr);
  });
}

inline cudaError_t cudaGraphAddMemFreeNode(cudaGraphNode_t* node, cudaGraph_t graph,
                                           const cudaGraphNode_t* after, size_t count,
                                           void* pointer) {
  using namespace weft_port::detail;
  return add_node(node, graph, after, count, [&] { return release_command(pointer); });
}

inline cudaError_t cudaGraphKernelNodeSetParams(cudaGraphNode_t node,
                                                const cudaKernelNodeParams* kernel) {
  using namespace weft_port::detail;
  const cudaError_t status =
      call([&] { require(output(node).command.type == cudaGraphNodeTypeKernel); });
  return status != cudaSuccess ? status : make_kernel_command(node->command, kernel);
}

inline cudaError_t cudaGraphExecKernelNodeSetParams(cudaGraphExec_t runnable, cudaGraphNode_t node,
                                                    const cudaKernelNodeParams* kernel) {
  using namespace weft_port::detail;
  const cudaError_t status = call([&] {
    require(output(node).graph == output(runnable).origin &&
            node->index < runnable->commands.size());
    require(node->command.type == cudaGraphNodeTypeKernel);
    runnable->recorded.clear();
  });
  if (status != cudaSuccess) return status;
  return make_kernel_command(runnable->commands[node->index], kernel);
}

inline cudaError_t cudaGraphInstantiate(cudaGraphExec_t* runnable, cudaGraph_t graph,
                                        unsigned long long flags = 0) {
  using namespace weft_port::detail;
  return call([&] {
    require(runnable != nullptr && graph != nullptr);
    // Every launch allocates at the same addresses, so it frees what the last one left.
    require(flags <= cudaGraphInstantiateFlagAutoFreeOnLaunch, cudaErrorNotSupported);
    *runnable = new CUgraphExec_st(*graph);
  });
}

inline cudaError_t cudaGraphInstantiate(cudaGraphExec_t* runnable, cudaGraph_t graph,
                                        cudaGraphNode_t*, char*, size_t) {
  return cudaGraphInstantiate(runnable, graph);
}

inline cudaError_t cudaGraphInstantiateWithFlags(cudaGraphExec_t* runnable, cudaGraph_t graph,
                                                 unsigned long long flags = 0) {
  return cudaGraphInstantiate(runnable, graph, flags);
}

inline cudaError_t cudaGraphExecUpdate(cudaGraphExec_t runnable, cudaGraph_t graph,
                                       cudaGraphExecUpdateResultInfo* outcome) {
  using namespace weft_port::detail;
  return call([&] {
    require(runnable != nullptr && graph != nullptr);
    CUgraphExec_st updated(*graph);
    const bool fits =
        updated.order == runnable->order && std::ranges::equal(updated.commands, runnable->commands,
                                                               {}, &Command::type, &Command::type);
    output(outcome) = {fits ? cudaGraphExecUpdateSuccess : cudaGraphExecUpdateErrorTopologyChanged};
    require(fits, cudaErrorGraphExecUpdateFailure);
    runnable->commands = std::move(updated.commands);
    runnable->recorded.clear();
  });
}

inline cudaError_t cudaGraphExecUpdate(cudaGraphExec_t runnable, cudaGraph_t graph,
                                       cudaGraphNode_t* faulty, cudaGraphExecUpdateResult* result) {
  cudaGraphExecUpdateResultInfo outcome{cudaGraphExecUpdateError};
  const cudaError_t status = cudaGraphExecUpdate(runnable, graph, &outcome);
  if (faulty != nullptr) *faulty = outcome.errorNode;
  if (result != nullptr) *result = outcome.result;
  return status;
}

inline cudaError_t cudaGraphExecDestroy(cudaGraphExec_t runnable) {
  using namespace weft_port::detail;
  return call([&] { delete &output(runnable); });
}

inline cudaError_t cudaGraphUpload(cudaGraphExec_t runnable, cudaStream_t stream) {
  using namespace weft_port::detail;
  return call([&] {
    stream_of(stream);
    require(runnable != nullptr);
  });
}

// Launches of one graph never overlap, even in different streams.
inline cudaError_t cudaGraphLaunch(cudaGraphExec_t runnable, cudaStream_t handle) {
  using namespace weft_port::detail;
  return call([&] {
    require(runnable != nullptr);
    CUstream_st& stream = stream_of(handle);
    const bool is_captured = stream.point.is_open();
    if (runnable->last && !is_captured) stream.awaited.push_back(*runnable->last);
    Device& device = *stream.device;
    if (!is_captured && can_record(device, runnable->commands)) {
      Command& whole = runnable->recorded[&device];
      if (whole.steps == 0) whole = record_graph(device, runnable->commands, runnable->order);
      device.submit(stream, whole);
    } else {
      for (size_t node : runnable->order) device.submit(stream, runnable->commands[node]);
    }
    if (!is_captured) runnable->last = stream.last;
  });
}
