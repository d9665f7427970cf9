// Graphs and stream capture.
#pragma once

#include "../../common/graph_types.h"
#include "memory.h"
#include "streams.h"

#define cudaStreamCaptureMode hipStreamCaptureMode
#define cudaStreamCaptureModeGlobal hipStreamCaptureModeGlobal
#define cudaStreamCaptureModeRelaxed hipStreamCaptureModeRelaxed
#define cudaStreamCaptureModeThreadLocal hipStreamCaptureModeThreadLocal
#define cudaStreamCaptureStatus hipStreamCaptureStatus
#define cudaStreamCaptureStatusActive hipStreamCaptureStatusActive
#define cudaStreamCaptureStatusInvalidated hipStreamCaptureStatusInvalidated
#define cudaStreamCaptureStatusNone hipStreamCaptureStatusNone
#define cudaStreamBeginCapture hipStreamBeginCapture
#define cudaStreamEndCapture hipStreamEndCapture
#define cudaStreamIsCapturing hipStreamIsCapturing

#define cudaGraph_t hipGraph_t
#define cudaGraphNode_t hipGraphNode_t
#define cudaGraphExec_t hipGraphExec_t
#define cudaGraphCreate hipGraphCreate
#define cudaGraphClone hipGraphClone
#define cudaGraphDestroy hipGraphDestroy
#define cudaGraphExecDestroy hipGraphExecDestroy
#define cudaGraphLaunch hipGraphLaunch
#define cudaGraphGetNodes hipGraphGetNodes
#define cudaGraphNodeGetType hipGraphNodeGetType
#define cudaGraphAddEmptyNode hipGraphAddEmptyNode
#define cudaGraphAddHostNode hipGraphAddHostNode
#define cudaGraphAddMemcpyNode hipGraphAddMemcpyNode
#define cudaGraphAddMemcpyNode1D hipGraphAddMemcpyNode1D
#define cudaHostNodeParams hipHostNodeParams
#define cudaGraphExecUpdateResult hipGraphExecUpdateResult
#define cudaGraphExecUpdateSuccess hipGraphExecUpdateSuccess
#define cudaGraphExecUpdateError hipGraphExecUpdateError
#define cudaGraphExecUpdateErrorTopologyChanged hipGraphExecUpdateErrorTopologyChanged
#define cudaGraphNodeType hipGraphNodeType
#define cudaGraphNodeTypeEmpty hipGraphNodeTypeEmpty
#define cudaGraphNodeTypeGraph hipGraphNodeTypeGraph
#define cudaGraphNodeTypeHost hipGraphNodeTypeHost
#define cudaGraphNodeTypeKernel hipGraphNodeTypeKernel
#define cudaGraphNodeTypeMemcpy hipGraphNodeTypeMemcpy
#define cudaGraphNodeTypeMemset hipGraphNodeTypeMemset

struct cudaGraphExecUpdateResultInfo {
  cudaGraphExecUpdateResult result;
  cudaGraphNode_t errorNode, errorFromNode;
};

namespace weft_port::detail {

// No parameters become empty ones, which HIP refuses.
inline hipKernelNodeParams to_hip(const cudaKernelNodeParams* cuda) {
  hipKernelNodeParams hip{};
  if (cuda == nullptr) return hip;
  hip.func = cuda->func;
  hip.gridDim = cuda->gridDim;
  hip.blockDim = cuda->blockDim;
  hip.sharedMemBytes = cuda->sharedMemBytes;
  hip.kernelParams = cuda->kernelParams;
  hip.extra = cuda->extra;
  return hip;
}

}  // namespace weft_port::detail

inline cudaError_t cudaGraphAddKernelNode(cudaGraphNode_t* node, cudaGraph_t graph,
                                          const cudaGraphNode_t* after, size_t count,
                                          const cudaKernelNodeParams* kernel) {
  const hipKernelNodeParams hip = weft_port::detail::to_hip(kernel);
  return hipGraphAddKernelNode(node, graph, after, count, &hip);
}

inline cudaError_t cudaGraphKernelNodeSetParams(cudaGraphNode_t node,
                                                const cudaKernelNodeParams* kernel) {
  const hipKernelNodeParams hip = weft_port::detail::to_hip(kernel);
  return hipGraphKernelNodeSetParams(node, &hip);
}

inline cudaError_t cudaGraphExecKernelNodeSetParams(cudaGraphExec_t runnable, cudaGraphNode_t node,
                                                    const cudaKernelNodeParams* kernel) {
  const hipKernelNodeParams hip = weft_port::detail::to_hip(kernel);
  return hipGraphExecKernelNodeSetParams(runnable, node, &hip);
}

inline cudaError_t cudaGraphAddMemsetNode(cudaGraphNode_t* node, cudaGraph_t graph,
                                          const cudaGraphNode_t* after, size_t count,
                                          const cudaMemsetParams* fill) {
  if (fill == nullptr) return hipErrorInvalidValue;
  hipMemsetParams hip{};
  hip.dst = fill->dst;
  hip.pitch = fill->pitch;
  hip.value = fill->value;
  hip.elementSize = fill->elementSize;
  hip.width = fill->width;
  hip.height = fill->height;
  return hipGraphAddMemsetNode(node, graph, after, count, &hip);
}

#if HIP_VERSION >= 50500000
#define cudaGraphAddMemFreeNode hipGraphAddMemFreeNode

inline cudaError_t cudaGraphAddMemAllocNode(cudaGraphNode_t* node, cudaGraph_t graph,
                                            const cudaGraphNode_t* after, size_t count,
                                            cudaMemAllocNodeParams* wanted) {
  if (wanted == nullptr) return hipErrorInvalidValue;
  hipMemAllocNodeParams hip{};
  hip.poolProps = weft_port::detail::to_hip(wanted->poolProps);
  hip.bytesize = wanted->bytesize;
  const hipError_t status = hipGraphAddMemAllocNode(node, graph, after, count, &hip);
  wanted->dptr = hip.dptr;
  return status;
}
#else
// Older releases have no nodes for memory.
inline cudaError_t cudaGraphAddMemAllocNode(cudaGraphNode_t*, cudaGraph_t, const cudaGraphNode_t*,
                                            size_t, cudaMemAllocNodeParams*) {
  return hipErrorNotSupported;
}
inline cudaError_t cudaGraphAddMemFreeNode(cudaGraphNode_t*, cudaGraph_t, const cudaGraphNode_t*,
                                           size_t, void*) {
  return hipErrorNotSupported;
}
#endif

inline cudaError_t cudaGraphAddDependencies(cudaGraph_t graph, const cudaGraphNode_t* from,
                                            const cudaGraphNode_t* to, size_t count) {
  return hipGraphAddDependencies(graph, from, to, count);
}
inline cudaError_t cudaGraphAddDependencies(cudaGraph_t graph, const cudaGraphNode_t* from,
                                            const cudaGraphNode_t* to, std::nullptr_t,
                                            size_t count) {
  return hipGraphAddDependencies(graph, from, to, count);
}

inline cudaError_t cudaGraphInstantiate(cudaGraphExec_t* runnable, cudaGraph_t graph,
                                        cudaGraphNode_t* faulty, char* log, size_t log_bytes) {
  return hipGraphInstantiate(runnable, graph, faulty, log, log_bytes);
}
inline cudaError_t cudaGraphInstantiate(cudaGraphExec_t* runnable, cudaGraph_t graph,
                                        unsigned long long flags = 0) {
  if (flags == 0) return hipGraphInstantiate(runnable, graph, nullptr, nullptr, 0);
  return hipGraphInstantiateWithFlags(runnable, graph, flags);
}
inline cudaError_t cudaGraphInstantiateWithFlags(cudaGraphExec_t* runnable, cudaGraph_t graph,
                                                 unsigned long long flags = 0) {
  return cudaGraphInstantiate(runnable, graph, flags);
}

inline cudaError_t cudaGraphExecUpdate(cudaGraphExec_t runnable, cudaGraph_t graph,
                                       cudaGraphNode_t* faulty, cudaGraphExecUpdateResult* result) {
  return hipGraphExecUpdate(runnable, graph, faulty, result);
}
inline cudaError_t cudaGraphExecUpdate(cudaGraphExec_t runnable, cudaGraph_t graph,
                                       cudaGraphExecUpdateResultInfo* outcome) {
  if (outcome == nullptr) return hipErrorInvalidValue;
  *outcome = {};
  return hipGraphExecUpdate(runnable, graph, &outcome->errorNode, &outcome->result);
}

// It only moves work out of the first launch.
inline cudaError_t cudaGraphUpload(cudaGraphExec_t runnable, cudaStream_t) {
  return runnable == nullptr ? hipErrorInvalidValue : hipSuccess;
}
