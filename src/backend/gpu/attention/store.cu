// Rotation, and the writing of pages. A thread has four elements of one head of one row:
//
//     block (row, part):   [head][head]...      a head takes a power of two of threads
//     a row's heads:       those of q, then those of k, each of which also does its v
//
// In decode, latency bounds it, so addresses are found before the wait and all loads go out at
// once. In prefill, memory does.
#include <bit>

#include "backend/gpu/attention/kernels.h"
#include "backend/gpu/attention/quad.cuh"
#include "base/arithmetic.h"

namespace weft::gpu {
namespace {

constexpr int kStoreThreads = kMaxHeadSize / 4;
constexpr float kLargestHalf = 65504;

__global__ void rotary_table(const __grid_constant__ RotaryArguments a) {
  allow_next_launch();
  const int index = blockIdx.x * kStoreThreads + threadIdx.x;
  const int row = index / a.pairs;
  const int pair = index % a.pairs;
  await_inputs();
  if (row >= a.step.rows) return;
  // Rounded to f32, as the models were trained.
  const float angle = static_cast<float>(a.step.positions[row]) * a.frequencies[pair];
  float* out = a.out + size_t{2} * row * a.pairs;
  out[pair] = a.scale * cosf(angle);
  out[a.pairs + pair] = a.scale * sinf(angle);
}

struct StoreLaunch : StoreArguments {
  int head_threads;
};

// Over the threads of each head. The whole block takes part.
template <int Width, class T, class Join>
__device__ T head_reduce(T value, int head_threads, const Join& join) {
  __shared__ T by_warp[kStoreThreads / Width];
  for (int distance = 1; distance < head_threads && distance < Width; distance *= 2) {
    value = join(value, Warp<Width>::exchange(value, distance));
  }
  if (head_threads <= Width) return value;
  __syncthreads();  // An earlier call may still be reading.
  if (Warp<Width>::lane() == 0) by_warp[Warp<Width>::index()] = value;
  __syncthreads();
  const int warps = head_threads / Width;
  const int first = Warp<Width>::index() / warps * warps;
  value = by_warp[first];
  for (int warp = 1; warp < warps; ++warp) value = join(value, by_warp[first + warp]);
  return value;
}

template <int Width>
__device__ float norm_factor(const StoreLaunch& a, const Quad& x, const HeadNorm& norm) {
  const float squares = x[0] * x[0] + x[1] * x[1] + (x[2] * x[2] + x[3] * x[3]);
  const float sum =
      head_reduce<Width>(squares, a.head_threads, [](float p, float q) { return p + q; });
  return norm.weight ? 1 / sqrtf(sum / a.pages.head_size + norm.epsilon) : 1;
}

// For four elements from `first`, which have partners or not: from[first + i + shift], where the
// shift is `low` in the first half of the rotated part, and `high` in the second.
__device__ Quad gather(const float* from, int first, int pairs, int low, int high, float rest) {
  Quad quad = {{rest, rest, rest, rest}};
  if (pairs % 4 == 0) {
    if (first < 2 * pairs) quad = load_quad(from + first + (first < pairs ? low : high));
    return quad;
  }
#pragma unroll
  for (int i = 0; i < 4; ++i) {
    if (first + i < 2 * pairs) quad[i] = from[first + i + (first + i < pairs ? low : high)];
  }
  return quad;
}

// An infinite value times a masked weight of 0 would reach other queries. NaN stays NaN.
__device__ float saturate(float x) {
  return x > kLargestHalf ? kLargestHalf : x < -kLargestHalf ? -kLargestHalf : x;
}

// Rounds `x` to the cache's type and writes it at `to`, and any scale at `scale`, unless they are
// null. The whole block takes part.
template <int Width>
__device__ void store_rounded(const StoreLaunch& a, const Quad& x, std::byte* to, float* scale) {
  if (a.pages.type == CacheType::Int8) {
    uint32_t magnitude = 0;  // Compared as integers, so that a NaN wins and reaches the scale.
    const auto larger = [](uint32_t p, uint32_t q) { return p > q ? p : q; };
#pragma unroll
    for (int i = 0; i < 4; ++i) magnitude = larger(magnitude, __float_as_uint(x[i]) & 0x7fffffff);
    const float largest = __uint_as_float(head_reduce<Width>(magnitude, a.head_threads, larger));
    const float factor = largest > 1e-30f ? 127 / largest : 0;
    uint32_t codes = 0;
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      const float code = rintf(fmaxf(x[i] * factor, -127)) + kCodeOfZero;
      codes |= static_cast<uint32_t>(code) << shift_of_code(i);
    }
    if (to) *reinterpret_cast<uint32_t*>(to) = codes;
    if (scale) *scale = largest / 127;
  } else if (to && a.pages.type == CacheType::F16) {
#pragma unroll
    for (int pair = 0; pair < 2; ++pair) {
      *reinterpret_cast<uint32_t*>(to + pair * kCoreBytes) =
          pack_halves<Half::F16>(saturate(x[2 * pair]), saturate(x[2 * pair + 1]));
    }
  } else if (to) {
    store_quad(reinterpret_cast<float*>(to), x);
  }
}

template <int Width>
__global__ __launch_bounds__(kStoreThreads) void rotate_and_store(
    const __grid_constant__ StoreLaunch a) {
  allow_next_launch();
  const Pages& pages = a.pages;
  const int row = blockIdx.x;
  const int head = (blockIdx.y * kStoreThreads + threadIdx.x) / a.head_threads;
  const int first = threadIdx.x % a.head_threads * 4;
  const int kv_head = head - a.heads;
  const bool is_query = first < pages.head_size && kv_head < 0;
  const bool is_key = first < pages.head_size && a.k && kv_head >= 0 && kv_head < pages.kv_heads;
  const int position = a.step.positions[row];
  const HeadNorm norm = kv_head < 0 ? a.q_norm : a.k_norm;

  float* own = nullptr;
  const float* values = nullptr;
  std::byte* key_place = nullptr;
  float* key_scale = nullptr;
  float growth = 1;
  if (is_query) {
    own = a.q + (size_t{1} * row * a.heads + head) * pages.head_size;
    if (a.growth_period > 0) growth += a.growth_beta * logf(1.0f + position / a.growth_period);
  } else if (is_key) {
    const size_t at = (size_t{1} * row * pages.kv_heads + kv_head) * pages.head_size;
    own = a.k + at;
    values = a.v ? a.v + at : own;
    const int table = a.step.sequences[a.step.row_sequences[row]].pages;
    std::byte* page = pages.address(pages.find_head(a.step, table, position, kv_head));
    const int token = position % kPageTokens;
    key_place = page + offset_of_quad(pages.type, pages.head_size, token, first);
    if (first == 0) key_scale = reinterpret_cast<float*>(page + pages.scales_offset()) + token;
  }

  await_inputs();
  Quad x{}, partner{}, cosine{}, sine{}, v{};
  Quad weight = {{1, 1, 1, 1}}, partner_weight = weight, v_weight = weight;
  if (own) {
    const float* table = a.rotary_table + size_t{2} * row * a.pairs;
    x = load_quad(own + first);
    partner = gather(own, first, a.pairs, a.pairs, -a.pairs, 0);
    cosine = gather(table, first, a.pairs, 0, -a.pairs, 1);
    sine = gather(table, first, a.pairs, a.pairs, 0, 0);
    if (norm.weight) {
      weight = load_quad(norm.weight + first);
      partner_weight = gather(norm.weight, first, a.pairs, a.pairs, -a.pairs, 0);
    }
    if (values) v = load_quad(values + first);
    if (values && a.v_norm.weight) v_weight = load_quad(a.v_norm.weight + first);
  }
  __syncthreads();  // Partners are overwritten below.

  const float factor = a.q_norm.weight || a.k_norm.weight ? norm_factor<Width>(a, x, norm) : 1;
  const float v_factor = a.v_norm.weight ? norm_factor<Width>(a, v, a.v_norm) : 1;
#pragma unroll
  for (int i = 0; i < 4; ++i) {
    const float turned = partner[i] * factor * partner_weight[i] * sine[i];
    x[i] =
        (x[i] * factor * weight[i] * cosine[i] + (first + i < a.pairs ? -turned : turned)) * growth;
    v[i] *= v_factor * v_weight[i];
  }
  if (own) store_quad(own + first, x);
  store_rounded<Width>(a, x, key_place, key_scale);
  store_rounded<Width>(a, v, key_place ? key_place + pages.values_offset() : nullptr,
                       key_scale ? key_scale + kPageTokens : nullptr);
}

}  // namespace

void launch_rotary_table(Device& device, const RotaryArguments& arguments) {
  const int blocks = ceil_div(arguments.step.rows * arguments.pairs, kStoreThreads);
  launch<rotary_table>(device, "attend.rotary_table", {.blocks = blocks, .threads = kStoreThreads},
                       arguments);
}

void launch_store(Device& device, const StoreArguments& arguments) {
  const int head_threads = static_cast<int>(std::bit_ceil(arguments.pages.head_size / 4u));
  const int heads = arguments.heads + (arguments.k ? arguments.pages.kv_heads : 0);
  const LaunchShape shape{.blocks = arguments.step.rows,
                          .blocks_y = ceil_div(heads * head_threads, kStoreThreads),
                          .threads = kStoreThreads};
  with_warp_width(device, [&](auto width) {
    launch<rotate_and_store<decltype(width)::value>>(device, "attend.store", shape,
                                                     StoreLaunch{arguments, head_threads});
  });
}

}  // namespace weft::gpu
