// Attention in f32 with no matrix instructions, at any warp width. A block takes a tile of queries
// through its keys, 128 at a time, in three phases:
//
//     scores    a thread has one key, and all the queries
//     softmax   a warp has one query at a time
//     values    a thread has four elements of the head, every few keys, and all the queries
//
// Keys and values go from pages straight to registers, and each is used once for every query, which
// shared memory broadcasts. Those broadcasts bound prefill, and memory bounds decode.
#include "backend/gpu/attention/finish.cuh"

namespace weft::gpu {
namespace {

constexpr int kThreads = kMaxHeadSize / 4;
constexpr int kTileKeys = kThreads;
constexpr int kMaxKeyLanes = 16;  // The narrowest warp.
constexpr int kDecodeQueries = 4;
constexpr int kPrefillQueries = 16;

// How many a multiprocessor has registers for.
constexpr int blocks_for(int queries) { return queries == kDecodeQueries ? 3 : 2; }

__device__ Quad widen_halves(uint32_t first_pair, uint32_t second_pair) {
  const float2 first = unpack_halves<Half::F16>(first_pair);
  const float2 second = unpack_halves<Half::F16>(second_pair);
  return {{first.x, first.y, second.x, second.y}};
}

// They still lack their scale.
__device__ Quad widen_codes(uint32_t codes) {
  Quad quad;
#pragma unroll
  for (int i = 0; i < 4; ++i)
    quad[i] = static_cast<int>(codes >> shift_of_code(i) & 0xff) - kCodeOfZero;
  return quad;
}

template <CacheType Type>
__device__ Quad load_four(const std::byte* from) {
  const auto* words = reinterpret_cast<const uint32_t*>(from);
  if constexpr (Type == CacheType::F16) return widen_halves(words[0], words[kCoreBytes / 4]);
  if constexpr (Type == CacheType::Int8) return widen_codes(words[0]);
  return load_quad(reinterpret_cast<const float*>(from));
}

template <CacheType Type>
__device__ void load_sixteen(const std::byte* from, Quad (&quads)[4]) {
  uint32_t words[element_bytes(Type)][4];
#pragma unroll
  for (int core = 0; core < element_bytes(Type); ++core) {
    const uint4 piece = *reinterpret_cast<const uint4*>(from + core * kCoreBytes);
    words[core][0] = piece.x;
    words[core][1] = piece.y;
    words[core][2] = piece.z;
    words[core][3] = piece.w;
  }
#pragma unroll
  for (int i = 0; i < 4; ++i) {
    if constexpr (Type == CacheType::F16) {
      quads[i] = widen_halves(words[0][i], words[1][i]);
    } else if constexpr (Type == CacheType::Int8) {
      quads[i] = widen_codes(words[0][i]);
    } else {
#pragma unroll
      for (int j = 0; j < 4; ++j) quads[i][j] = __uint_as_float(words[i][j]);
    }
  }
}

template <int Queries>
struct TileState {
  alignas(16) float weights[kTileKeys][Queries + 4];  // Scores at first. Padded to spread banks.
  float value_scales[kTileKeys];
  const std::byte* heads[kTileKeys / kPageTokens];
  int positions[Queries];
  float exponents[Queries];
  float totals[Queries];
  float kept[Queries];  // What the sums so far are multiplied by.
};

template <CacheType Type, int Queries>
__device__ void score_keys(const AttendArguments& a, const Work& work, int first_key,
                           const float* queries, TileState<Queries>& tile) {
  const int size = a.pages.head_size;
  const int key = first_key + threadIdx.x;
  const int token = key % kPageTokens;
  float scores[Queries] = {};
  float key_scale = 1;
  float value_scale = 1;
  if (key < work.end_key) {
    const std::byte* head =
        a.pages.address(a.pages.find_head(a.step, work.table, key, work.kv_head));
    if (token == 0) tile.heads[threadIdx.x / kPageTokens] = head;
    if constexpr (Type == CacheType::Int8) {
      const auto* scales = reinterpret_cast<const float*>(head + a.pages.scales_offset());
      key_scale = scales[token];
      value_scale = scales[kPageTokens + token];
    }
#pragma unroll(Queries == kDecodeQueries ? 4 : 1)
    for (int first = 0; first < size; first += 16) {
      Quad k[4];
      load_sixteen<Type>(head + offset_of_quad(Type, size, token, first), k);
#pragma unroll
      for (int query = 0; query < Queries; ++query) {
        float sum = 0;
#pragma unroll
        for (int i = 0; i < 4; ++i) {
          const Quad q = load_quad(queries + query * size + first + 4 * i);
#pragma unroll
          for (int j = 0; j < 4; ++j) sum += q[j] * k[i][j];
        }
        scores[query] += sum;
      }
    }
  }
  tile.value_scales[threadIdx.x] = value_scale;
#pragma unroll
  for (int query = 0; query < Queries; ++query) {
    float score = scores[query] * key_scale;
    if (a.soft_cap > 0) score = softly_capped(score, a.soft_cap, 1 / a.soft_cap);
    const int age = tile.positions[query] - key;
    const bool is_seen = key < work.end_key && age >= 0 && age < a.window;
    tile.weights[threadIdx.x][query] = is_seen ? score : -INFINITY;
  }
}

template <int Width, int Queries>
__device__ void weigh_scores(TileState<Queries>& tile) {
  using Lanes = Warp<Width>;
  for (int query = Lanes::index(); query < Queries; query += kThreads / Width) {
    const float before = tile.exponents[query];
    float exponent = before;
    for (int key = Lanes::lane(); key < kTileKeys; key += Width) {
      exponent = fmaxf(exponent, tile.weights[key][query]);
    }
    exponent = Lanes::largest(exponent);
    float total = 0;
    for (int key = Lanes::lane(); key < kTileKeys; key += Width) {
      const float weight = fast_exp2(tile.weights[key][query] - exponent);
      tile.weights[key][query] = weight * tile.value_scales[key];
      total += weight;
    }
    total = Lanes::sum(total);
    if (Lanes::lane() == 0) {
      tile.kept[query] = fast_exp2(before - exponent);
      tile.totals[query] = tile.totals[query] * tile.kept[query] + total;
      tile.exponents[query] = exponent;
    }
  }
}

template <CacheType Type, int Queries>
__device__ void add_values(const AttendArguments& a, const TileState<Queries>& tile, int keys,
                           int key_lanes, int element, Quad (&sums)[Queries]) {
#pragma unroll
  for (int query = 0; query < Queries; ++query) {
#pragma unroll
    for (int j = 0; j < 4; ++j) sums[query][j] *= tile.kept[query];
  }
#pragma unroll(Queries == kDecodeQueries ? 8 : 4)
  for (int key = threadIdx.x % key_lanes; key < keys; key += key_lanes) {
    const Quad v =
        load_four<Type>(tile.heads[key / kPageTokens] + a.pages.values_offset() +
                        offset_of_quad(Type, a.pages.head_size, key % kPageTokens, element));
#pragma unroll
    for (int first = 0; first < Queries; first += 4) {
      const Quad weights = load_quad(&tile.weights[key][first]);
#pragma unroll
      for (int i = 0; i < 16; ++i) sums[first + i / 4][i % 4] += weights[i / 4] * v[i % 4];
    }
  }
}

template <int Width, CacheType Type, int Queries>
__global__ __launch_bounds__(kThreads, blocks_for(Queries)) void attend_plain(
    const __grid_constant__ AttendArguments a) {
  __shared__ TileState<Queries> tile;
  auto* queries = reinterpret_cast<float*>(dynamic_shared());  // And in the end, their partials.
  allow_next_launch();
  const Work work = find_work_of_block<Width>(a);
  await_inputs();
  if (work.queries == 0) return;

  const int size = a.pages.head_size;
  for (int i = 4 * threadIdx.x; i < Queries * size; i += 4 * kThreads) {
    Quad q = load_quad(a.q + work.offset(a, min(i / size, work.queries - 1)) + i % size);
#pragma unroll
    for (int j = 0; j < 4; ++j) q[j] *= a.scale;
    store_quad(queries + i, q);
  }
  if (threadIdx.x < Queries) {
    tile.positions[threadIdx.x] = work.position(a, threadIdx.x);
    tile.exponents[threadIdx.x] = kNoExponent;
    tile.totals[threadIdx.x] = 0;
  }
  __syncthreads();

  int key_lanes = kMaxKeyLanes;  // Neighbours that share four elements, and take turns at keys.
  while (key_lanes * size > 4 * kThreads) key_lanes /= 2;
  const int element = threadIdx.x / key_lanes * 4;
  Quad sums[Queries] = {};
  for (int first_key = work.first_key; first_key < work.end_key; first_key += kTileKeys) {
    score_keys<Type>(a, work, first_key, queries, tile);
    __syncthreads();
    weigh_scores<Width>(tile);
    __syncthreads();
    const int keys = element < size ? min(kTileKeys, work.end_key - first_key) : 0;
    add_values<Type>(a, tile, keys, key_lanes, element, sums);
    __syncthreads();
  }

  for (int distance = 1; distance < key_lanes; distance *= 2) {
#pragma unroll
    for (int i = 0; i < 4 * Queries; ++i) {
      sums[i / 4][i % 4] += Warp<Width>::exchange(sums[i / 4][i % 4], distance);
    }
  }
  if (element < size && threadIdx.x % key_lanes == 0) {
#pragma unroll
    for (int query = 0; query < Queries; ++query) {
      store_quad(queries + query * partial_floats(size) + element, sums[query]);
    }
  }
  if (threadIdx.x < Queries) {
    store_quad(queries + threadIdx.x * partial_floats(size) + size,
               {{tile.exponents[threadIdx.x], tile.totals[threadIdx.x], 0, 0}});
  }
  __syncthreads();
  finish_tile<1>(a, work, queries, Queries);
}

template <int Queries>
void launch_plain(Device& device, const AttendArguments& a) {
  const LaunchShape shape{
      .blocks = a.division.items * a.pages.kv_heads,
      .threads = kThreads,
      .shared_bytes = sizeof(float) * Queries * partial_floats(a.pages.head_size)};
  with_warp_width(device, [&](auto width) {
    constexpr int kWidth = decltype(width)::value;
    constexpr const char* kName = "attend.plain";
    if (a.pages.type == CacheType::F32) {
      launch<attend_plain<kWidth, CacheType::F32, Queries>>(device, kName, shape, a);
    } else if (a.pages.type == CacheType::F16) {
      launch<attend_plain<kWidth, CacheType::F16, Queries>>(device, kName, shape, a);
    } else {
      launch<attend_plain<kWidth, CacheType::Int8, Queries>>(device, kName, shape, a);
    }
  });
}

}  // namespace

AttendKernel plain_attention(const Device& /*device*/, const Pages& /*pages*/, Phase phase) {
  const bool is_decode = phase == Phase::Decode;
  const int queries = is_decode ? kDecodeQueries : kPrefillQueries;
  return {queries, kTileKeys, blocks_for(queries),
          is_decode ? launch_plain<kDecodeQueries> : launch_plain<kPrefillQueries>};
}

}  // namespace weft::gpu
