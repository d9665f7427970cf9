// What comes before the delta rule and after it. In both kernels a warp takes one head of one row,
// and both are bound by memory.

#include "backend/gpu/kernels/warp.cuh"
#include "backend/gpu/recurrence/kernels.h"
#include "base/arithmetic.h"

namespace weft::gpu {
namespace {

constexpr int kRecurThreads = 256;
constexpr int kLaneBatch = 4;  // Channels that a lane loads together.

__device__ float sigmoid(float x) { return 1 / (1 + expf(-x)); }
__device__ float softplus(float x) { return x > 20 ? x : log1pf(expf(x)); }

// A row of qkv, counted from the sequence's first. Those before it are in the history, or are null
// and mean zeros.
__device__ const float* input_row(const RecurArguments& a, const SequenceView& sequence, int row) {
  const size_t channels = a.layout.channels();
  if (row >= 0) return a.qkv + (sequence.first_row + row) * channels;
  const float* state = a.state(sequence);
  return state ? state + a.layout.history() + (a.layout.taps - 1 + row) * channels : nullptr;
}

// Convolves q, k and v, scales q and k to their lengths, and works out the gates.
template <int Width>
__global__ void __launch_bounds__(kRecurThreads)
    convolve_kernel(const __grid_constant__ RecurArguments a) {
  const RecurrentLayout& layout = a.layout;
  const int row = blockIdx.x;
  const int head = blockIdx.y * (kRecurThreads / Width) + Warp<Width>::index();
  const int lane = Warp<Width>::lane();
  allow_next_launch();
  const SequenceView sequence = a.step.sequences[a.step.row_sequences[row]];
  await_inputs();
  const int value_head = head - 2 * layout.key_heads;
  if (value_head >= layout.value_heads) return;

  const bool is_value = value_head >= 0;
  const int size = is_value ? layout.value_size : layout.key_size;
  const int stride = is_value ? layout.value_size : layout.key_stride();
  const int keys_before = is_value ? 2 * layout.key_heads : head;
  const int values_before = is_value ? value_head * layout.value_size : 0;
  const int first_channel = keys_before * layout.key_size + values_before;
  float* out = a.mixed + static_cast<size_t>(row) * layout.mixed_width() +
               keys_before * layout.key_stride() + values_before;

  float squares = 0;
  for (int first = lane; first < stride; first += kLaneBatch * Width) {
    float sums[kLaneBatch] = {};
#pragma unroll 4
    for (int tap = 0; tap < layout.taps; ++tap) {
      const float* in = input_row(a, sequence, row - sequence.first_row + tap + 1 - layout.taps);
#pragma unroll
      for (int j = 0; j < kLaneBatch; ++j) {
        const int channel = first_channel + first + j * Width;
        const bool is_inside = first + j * Width < size;
        const float weight = is_inside ? a.convolution[channel * layout.taps + tap] : 0;
        sums[j] = fmaf(weight, is_inside && in ? in[channel] : 0, sums[j]);
      }
    }
#pragma unroll
    for (int j = 0; j < kLaneBatch; ++j) {
      const float silu = sums[j] * sigmoid(sums[j]);
      squares = fmaf(silu, silu, squares);
      if (first + j * Width < stride) out[first + j * Width] = silu;
    }
  }

  const float length = head < layout.key_heads ? 1 / sqrtf(static_cast<float>(size)) : 1;
  const float scale = length / sqrtf(Warp<Width>::sum(squares) + 1e-6f);
  if (!is_value) {
    for (int i = lane; i < size; i += Width) out[i] *= scale;
  } else if (lane == 0) {
    const size_t at = static_cast<size_t>(row) * layout.value_heads + value_head;
    const float step = softplus(a.decay[at] + a.decay_bias[value_head]);
    a.gates[at] = {expf(a.decay_rates[value_head] * step), sigmoid(a.strength[at])};
  }
}

// One channel of the history in each of a sequence's saves.
__device__ void save_history(const RecurArguments& a, const SequenceView& sequence, int channel) {
  const RecurrentLayout& layout = a.layout;
  const int kept = layout.taps - 1;
  // The save that overwrites the state goes last. In it, rows only move towards the front.
  for (const bool overwriting : {false, true}) {
    for (int save = 0; save < sequence.save_count; ++save) {
      float* page = a.saved_state(sequence, save);
      if ((page == a.state(sequence)) != overwriting) continue;
      for (int i = 0; i < kept; ++i) {
        const float* in = input_row(a, sequence, a.saved_rows(sequence, save) - kept + i);
        page[layout.history() + i * layout.channels() + channel] = in ? in[channel] : 0;
      }
    }
  }
}

// out = norm(result) * silu(gate). The first blocks have another job: they save the history.
template <int Width>
__global__ void __launch_bounds__(kRecurThreads)
    finish_kernel(const __grid_constant__ RecurArguments a) {
  const RecurrentLayout& layout = a.layout;
  allow_next_launch();
  await_inputs();
  const int channel_blocks = ceil_div(layout.channels(), kRecurThreads);
  const int history_blocks = a.step.sequence_count * channel_blocks;
  const int block = blockIdx.x;
  if (block < history_blocks) {
    const int channel = block % channel_blocks * kRecurThreads + threadIdx.x;
    if (channel < layout.channels()) {
      save_history(a, a.step.sequences[block / channel_blocks], channel);
    }
    return;
  }

  const int task = (block - history_blocks) * (kRecurThreads / Width) + Warp<Width>::index();
  const int row = task / layout.value_heads;
  if (row >= a.step.rows) return;
  const int size = layout.value_size;
  const float* result = a.mixed + static_cast<size_t>(row) * layout.mixed_width() +
                        layout.first_value() + task % layout.value_heads * size;
  float squares = 0;
#pragma unroll 4
  for (int i = Warp<Width>::lane(); i < size; i += Width) {
    squares = fmaf(result[i], result[i], squares);
  }
  const float inverse_rms = 1 / sqrtf(Warp<Width>::sum(squares) / size + a.epsilon);
  const size_t at = static_cast<size_t>(task) * size;
  for (int first = Warp<Width>::lane(); first < size; first += kLaneBatch * Width) {
    float values[kLaneBatch];
#pragma unroll
    for (int j = 0; j < kLaneBatch; ++j) {
      const int i = first + j * Width < size ? first + j * Width : first;
      const float gate = a.gate[at + i];
      values[j] = (a.norm ? result[i] * inverse_rms * a.norm[i] : result[i]) * gate * sigmoid(gate);
    }
#pragma unroll
    for (int j = 0; j < kLaneBatch; ++j) {
      if (first + j * Width < size) a.out[at + first + j * Width] = values[j];
    }
  }
}

}  // namespace

void launch_convolve(Device& device, const RecurArguments& arguments) {
  const int heads = 2 * arguments.layout.key_heads + arguments.layout.value_heads;
  with_warp_width(device, [&](auto width) {
    constexpr int kWidth = decltype(width)::value;
    const LaunchShape shape{.blocks = arguments.step.rows,
                            .blocks_y = ceil_div(heads, kRecurThreads / kWidth),
                            .threads = kRecurThreads};
    launch<convolve_kernel<kWidth>>(device, "recur.convolve", shape, arguments);
  });
}

void launch_finish(Device& device, const RecurArguments& arguments) {
  const RecurrentLayout& layout = arguments.layout;
  const int history_blocks =
      arguments.step.sequence_count * ceil_div(layout.channels(), kRecurThreads);
  with_warp_width(device, [&](auto width) {
    constexpr int kWidth = decltype(width)::value;
    const int head_blocks =
        ceil_div(arguments.step.rows * layout.value_heads, kRecurThreads / kWidth);
    const LaunchShape shape{.blocks = history_blocks + head_blocks, .threads = kRecurThreads};
    launch<finish_kernel<kWidth>>(device, "recur.finish", shape, arguments);
  });
}

}  // namespace weft::gpu
