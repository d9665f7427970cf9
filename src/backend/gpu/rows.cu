#include <algorithm>

#include "backend/gpu/kernels/warp.cuh"
#include "backend/gpu/rows.h"
#include "base/arithmetic.h"

namespace weft::gpu {
namespace {

// Loads that a thread has in flight.
constexpr int kAddBatch = 4;

struct AddArguments {
  const float* base;
  const float* in;
  const float* norm;
  const float* gate;
  float* out;
  int width;
  float epsilon;
  float scale;
};

// A block takes a row. Each float is read and written by one thread, so `out` may be an input.
// Memory bounds it: the norm's second look at the row comes from the cache.
template <int Width>
__global__ void __launch_bounds__(kMaxBlockThreads)
    add_kernel(const __grid_constant__ AddArguments a) {
  allow_next_launch();
  await_inputs();
  const int threads = blockDim.x;
  const size_t row = size_t{blockIdx.x} * a.width;
  const float* in = a.in + row;
  const float share = a.gate ? 1 / (1 + expf(-a.gate[blockIdx.x])) : 1;

  float inverse_rms = 1;
  if (a.norm) {
    float squares = 0;
    for (int first = threadIdx.x; first < a.width; first += kAddBatch * threads) {
#pragma unroll
      for (int j = 0; j < kAddBatch; ++j) {
        const float x = first + j * threads < a.width ? in[first + j * threads] : 0;
        squares = fmaf(x, x, squares);
      }
    }
    inverse_rms = 1 / sqrtf(block_sum<Width>(squares) / a.width + a.epsilon);
  }

  for (int first = threadIdx.x; first < a.width; first += kAddBatch * threads) {
    float values[kAddBatch];
    float bases[kAddBatch];
    float weights[kAddBatch];
#pragma unroll
    for (int j = 0; j < kAddBatch; ++j) {
      const int i = first + j * threads;
      values[j] = i < a.width ? in[i] : 0;
      bases[j] = i < a.width && a.base ? a.base[row + i] : 0;
      weights[j] = i < a.width && a.norm ? a.norm[i] : 1;
    }
#pragma unroll
    for (int j = 0; j < kAddBatch; ++j) {
      const int i = first + j * threads;
      const float normal = values[j] * inverse_rms * weights[j];
      if (i < a.width) a.out[row + i] = fmaf(normal, share, bases[j]) * a.scale;
    }
  }
}

constexpr int kKeepColumns = 32;
constexpr int kKeepBatch = 8;

struct KeepArguments {
  float* rows;
  const int* output_rows;
  int outputs;
  int width;
};

// A block owns some columns of every row, and goes down the outputs in rounds: all its threads
// load, and then all store. Rows only move up, so no round stores over what a later one loads.
__global__ void __launch_bounds__(kMaxBlockThreads, 1)
    keep_kernel(const __grid_constant__ KeepArguments a) {
  allow_next_launch();
  await_inputs();
  const int column = blockIdx.x * kKeepColumns + threadIdx.x % kKeepColumns;
  const int own_row = threadIdx.x / kKeepColumns;
  const int stride = blockDim.x / kKeepColumns;
  const int outputs = column < a.width ? a.outputs : 0;
  for (int first = 0; first < a.outputs; first += kKeepBatch * stride) {
    float values[kKeepBatch];
#pragma unroll
    for (int j = 0; j < kKeepBatch; ++j) {
      const int to = first + j * stride + own_row;
      const size_t from = to < outputs ? a.output_rows[to] : 0;
      values[j] = to < outputs ? a.rows[from * a.width + column] : 0;
    }
    __syncthreads();
#pragma unroll
    for (int j = 0; j < kKeepBatch; ++j) {
      const int to = first + j * stride + own_row;
      if (to < outputs) a.rows[static_cast<size_t>(to) * a.width + column] = values[j];
    }
  }
}

}  // namespace

void add_rows(Device& device, const op::Add& op) {
  const AddArguments arguments{.base = floats_of(op.base),
                               .in = floats_of(op.in),
                               .norm = floats_of(op.norm.weight),
                               .gate = floats_of(op.gate),
                               .out = floats_of(op.out),
                               .width = op.width,
                               .epsilon = op.norm.epsilon,
                               .scale = op.scale};
  const LaunchShape shape{.blocks = op.rows, .threads = threads_for(ceil_div(op.width, kAddBatch))};
  with_warp_width(device, [&](auto width) {
    launch<add_kernel<decltype(width)::value>>(device, "rows.add", shape, arguments);
  });
}

void keep_output_rows(Device& device, const StepView& step, const op::KeepOutputRows& op) {
  if (step.outputs == 0 || step.outputs == step.rows) return;
  const LaunchShape shape{
      .blocks = ceil_div(op.width, kKeepColumns),
      .threads = threads_for(kKeepColumns * ceil_div(step.outputs, kKeepBatch))};
  launch<keep_kernel>(
      device, "rows.keep", shape,
      KeepArguments{floats_of(op.buffer), step.output_rows, step.outputs, op.width});
}

}  // namespace weft::gpu
