#pragma once

#include <algorithm>

#include "backend/gpu/attention/head_cursor.cuh"
#include "backend/gpu/attention/softmax.cuh"

// Attention on mma.sync. A block takes a tile of queries through its keys, a tile at a time, while
// the next tiles are on their way to shared memory. Its warps are arranged three ways:
//
//     by queries   16 each. Prefill has several, which share the keys.
//     by keys      Decode has several, each with its own softmax, which are merged in the end.
//     by slices    of a head over 128, to fit in registers. They add up their parts of each score.
//
//     a stage:     [keys, as in a page][values, as in a page][by page: scales of keys, of values]
//
// Memory bounds decode. In prefill it is ldmatrix, since each operand serves only 16 queries.
namespace weft::gpu {

// A multiprocessor has registers for `Blocks`.
template <CacheType Type, int Size, int QueryWarps, int KeyWarps, int WarpKeys, int Stages,
          int Blocks>
struct WarpTiling {
  static constexpr bool kIsInt8 = Type == CacheType::Int8;
  static constexpr int kElementBytes = element_bytes(Type);
  static constexpr int kSliceSize = std::min(Size, 128);  // Smaller heads are padded with zeros.
  static constexpr int kSlices = Size / kSliceSize;
  static constexpr int kKeyWarps = KeyWarps;
  static constexpr int kWarpKeys = WarpKeys;
  static constexpr int kStages = Stages;
  static constexpr int kBlocks = Blocks;
  static constexpr int kThreads = 32 * QueryWarps * KeyWarps * kSlices;
  static constexpr int kQueries = kWarpQueries * QueryWarps;
  static constexpr int kKeys = KeyWarps * WarpKeys;
  static constexpr bool kIsDecode = QueryWarps == 1;
  // Tiles on their way. Decode pays a second barrier to refill a stage as soon as it is free.
  static constexpr int kAhead = kIsDecode ? Stages : Stages - 1;
  static constexpr int kScores = WarpKeys / 2;  // In a lane, as are the next.
  static constexpr int kSums = kSliceSize / 2;

  static constexpr int kBandBytes = kBandTokens * Size * kElementBytes;
  static constexpr int kKeysBytes = kKeys / kBandTokens * kBandBytes;
  static constexpr int kPageScales = kIsInt8 ? 2 * kPageTokens : 0;
  static constexpr int kPages = ceil_div(kKeys, kPageTokens);
  static constexpr int kStageBytes = 2 * kKeysBytes + kPages * kPageScales * sizeof(float);
  static constexpr int kExchangeBytes = kSlices > 1 ? kThreads * kScores * sizeof(float) : 0;
  static constexpr size_t kSharedBytes =
      std::max<size_t>(Stages * kStageBytes + kExchangeBytes,
                       KeyWarps * kQueries * partial_floats(Size) * sizeof(float));

  __device__ static int slice() { return MatrixWarp::index() % kSlices; }
  __device__ static int key_warp() { return MatrixWarp::index() / kSlices % KeyWarps; }
  __device__ static int first_query() {
    return MatrixWarp::index() / (kSlices * KeyWarps) % QueryWarps * kWarpQueries;
  }
};

// Keys past the range's end become zeros, because their values may be NaN.
template <class T>
__device__ void copy_tile(const AttendArguments& a, const Work& work, HeadCursor& cursor,
                          int first_key, unsigned char* stage) {
  constexpr int kRoundBytes = T::kThreads * kPieceBytes;
  constexpr int kPartKeys = T::kKeys / T::kPages;
  constexpr int kPartBytes = T::kKeysBytes / T::kPages;
  static_assert(kPartBytes % kRoundBytes == 0);
  const int band_bytes = kBandTokens * T::kElementBytes * a.pages.head_size;
  const int skipped_bands = T::kKeys < kPageTokens ? first_key % kPageTokens / kBandTokens : 0;
  cursor.advance(a, work, first_key);
#pragma unroll
  for (int page = 0; page < T::kPages; ++page) {
    const std::byte* head = cursor.head(a, first_key + page * kPartKeys);
    const int keys = work.end_key - first_key - page * kPartKeys;
#pragma unroll
    for (int round = 0; round < kPartBytes; round += kRoundBytes) {
      const unsigned byte = round + threadIdx.x % T::kThreads * kPieceBytes;
      const int band = byte / T::kBandBytes;
      const int in_band = byte % T::kBandBytes;
      const int token = band * kBandTokens + threadIdx.x % kBandTokens;
      const bool wanted = token < keys && in_band < band_bytes;
      const std::byte* from = head + ((skipped_bands + band) * band_bytes + in_band);
      unsigned char* to = stage + page * kPartBytes + byte;
      copy_async(to, from, wanted);
      copy_async(to + T::kKeysBytes, from + kPageTokens / kBandTokens * band_bytes, wanted);
    }
    if constexpr (T::kIsInt8) {
      constexpr int kScalesBytes = T::kPageScales * sizeof(float);
      if (const int byte = threadIdx.x * kPieceBytes; byte < kScalesBytes) {
        copy_async(stage + 2 * T::kKeysBytes + page * kScalesBytes + byte,
                   head + a.pages.scales_offset() + byte);
      }
    }
  }
}

// A decode step's first pages can come as far as L2 while the kernels ahead still run. The limits
// keep them to a part of it.
inline constexpr int kPrefetchedKeys = 128;
inline constexpr int kPrefetchingBlocks = 256;

template <class T>
__device__ void prefetch_pages(const AttendArguments& a, const Work& work,
                               const HeadCursor& cursor) {
  const int end_key = min(work.end_key, work.first_key + kPrefetchedKeys);
  constexpr int kStep = T::kThreads / 32 * kPageTokens;
#pragma unroll 1
  for (int key = work.first_key + MatrixWarp::index() * kPageTokens; key < end_key; key += kStep) {
    prefetch_range(cursor.head(a, key), a.pages.head_bytes());
  }
}

// Bytes 0 and 2 of a word of codes, as exact halves: 1024 + code has the code in its low bits.
__device__ inline uint32_t unpack_codes(uint32_t codes) {
  constexpr uint32_t k1024 = 0x64006400, kOne = 0x3c003c00, kMinus1152 = 0xe480e480;
  static_assert(kCodeOfZero == 1152 - 1024);
  return fma_halves<Half::F16>(mask_and_set(codes, 0x00ff00ff, k1024), kOne, kMinus1152);
}

// Eight columns of `sums` += a b.
template <int Count>
__device__ void multiply_into(float (&sums)[Count], int columns, const uint32_t (&a)[4],
                              uint32_t b0, uint32_t b1) {
  float* own = sums + 4 * columns;
  float four[4] = {own[0], own[1], own[2], own[3]};
  multiply_add<Half::F16>(four, a, b0, b1);
#pragma unroll
  for (int i = 0; i < 4; ++i) own[i] = four[i];
}

// `keys` is the first core of the warp's keys and slice.
template <class T>
__device__ void multiply_keys(const uint32_t (&queries)[T::kSliceSize / 16][4],
                              const unsigned char* keys, float (&scores)[T::kScores]) {
  const unsigned char* row = keys + MatrixWarp::lane() * kPieceBytes;
#pragma unroll
  for (int core = 0; core < T::kSliceSize * T::kElementBytes / kPieceBytes; core += 4) {
#pragma unroll
    for (int band = 0; band < T::kWarpKeys / kBandTokens; ++band) {
      uint32_t k[4];
      load_matrices(k, row + band * T::kBandBytes + core * kCoreBytes);
      if constexpr (T::kIsInt8) {
#pragma unroll
        for (int i = 0; i < 4; ++i) {
          multiply_into(scores, band, queries[core + i], unpack_codes(k[i]),
                        unpack_codes(k[i] >> 8));
        }
      } else {
        multiply_into(scores, band, queries[core / 2], k[0], k[1]);
        multiply_into(scores, band, queries[core / 2 + 1], k[2], k[3]);
      }
    }
  }
}

// In 8 bits, each core gives two sets of columns: its even bytes, and its odd ones.
template <class T>
__device__ void multiply_values(const uint32_t (&weights)[T::kScores / 8][4],
                                const unsigned char* values, float (&sums)[T::kSums]) {
  const int lane = MatrixWarp::lane();
  const unsigned char* row =
      values + lane / 8 % 2 * T::kBandBytes + lane / 16 * kCoreBytes + lane % 8 * kPieceBytes;
#pragma unroll
  for (int step = 0; step < T::kWarpKeys / 16; ++step) {
#pragma unroll
    for (int core = 0; core < T::kSliceSize * T::kElementBytes / kPieceBytes; core += 2) {
      uint32_t v[4];
      load_matrices<true>(v, row + 2 * step * T::kBandBytes + core * kCoreBytes);
#pragma unroll
      for (int i = 0; i < 2; ++i) {
        const uint32_t early = v[2 * i], late = v[2 * i + 1];
        if constexpr (T::kIsInt8) {
          multiply_into(sums, 2 * (core + i), weights[step], unpack_codes(early),
                        unpack_codes(late));
          multiply_into(sums, 2 * (core + i) + 1, weights[step], unpack_codes(early >> 8),
                        unpack_codes(late >> 8));
        } else {
          multiply_into(sums, core + i, weights[step], early, late);
        }
      }
    }
  }
}

// Gives every slice the same sum of all their scores. The whole block takes part.
template <class T>
__device__ void add_up_slices(float (&scores)[T::kScores], float* exchange) {
#pragma unroll
  for (int i = 0; i < T::kScores; i += 4) {
    store_quad(exchange + i * T::kThreads + 4 * threadIdx.x,
               {{scores[i], scores[i + 1], scores[i + 2], scores[i + 3]}});
  }
  __syncthreads();
  const float* first = exchange + 4 * (threadIdx.x - 32 * T::slice());
#pragma unroll
  for (int i = 0; i < T::kScores; i += 4) {
#pragma unroll
    for (int slice = 0; slice < T::kSlices; ++slice) {
      const Quad part = load_quad(first + i * T::kThreads + 4 * 32 * slice);
#pragma unroll
      for (int j = 0; j < 4; ++j) scores[i + j] = slice == 0 ? part[j] : scores[i + j] + part[j];
    }
  }
}

// Turns the scores of 8-bit keys into weights that include their values' scales. Those have any
// size, so exponents follow the largest such product, which then always fits f16.
template <class T>
__device__ void weigh_codes(const AttendArguments& a, const Work& work,
                            const Visibility& visibility, const float* scales, int first_key,
                            RunningSoftmax& softmax, float (&scores)[T::kScores]) {
  constexpr float kSmallestScale = 0x1p-60f;  // So that the total of the weights cannot overflow.
  const int first = (first_key - work.first_key) % (T::kPages * kPageTokens);
  scales += first / kPageTokens * T::kPageScales + first % kPageTokens + first_column();
  float value_scales[T::kScores];
#pragma unroll
  for (int i = 0; i < T::kScores; ++i) {
    const int at = column_of(i) / kPageTokens * T::kPageScales + column_of(i) % kPageTokens;
    const bool is_written = first_key + first_column() + column_of(i) < work.end_key;
    scores[i] *= scales[at];
    value_scales[i] = is_written ? scales[kPageTokens + at] : 0;
  }
  cap_scores(a, scores);
  visibility.mask(scores, first_key, work.end_key, a.window);
  float bounds[T::kScores];
#pragma unroll
  for (int i = 0; i < T::kScores; ++i) {
    const int exponent = __float_as_uint(fmaxf(value_scales[i], kSmallestScale)) >> 23;
    bounds[i] = scores[i] + (exponent - 126);
  }
  softmax.weigh(scores, bounds);
#pragma unroll
  for (int i = 0; i < T::kScores; ++i) scores[i] *= value_scales[i];
}

// As [key warps][queries][partial_floats].
template <class T>
__device__ void write_partials(const AttendArguments& a, const Work& work,
                               const RunningSoftmax& softmax, const float (&sums)[T::kSums],
                               float* partials) {
  const int size = a.pages.head_size;
#pragma unroll
  for (int half = 0; half < 2; ++half) {
    const float total = softmax.total(half);
    const int query = query_of_lane(T::first_query(), half);
    if (query < work.queries) {
      float* partial = partials + (T::key_warp() * T::kQueries + query) * partial_floats(size);
#pragma unroll
      for (int step = 0; step < T::kSliceSize / 16; ++step) {
        const int element = T::slice() * T::kSliceSize + 16 * step;
        if (element < size)
          store_quad(partial + element + 2 * first_column(), quad_of(sums, step, half));
      }
      if (T::slice() == 0 && first_column() == 0) {
        *reinterpret_cast<float2*>(partial + size) = make_float2(softmax.exponents[half], total);
      }
    }
  }
}

template <class T>
__global__ __launch_bounds__(T::kThreads, T::kBlocks) void attend_on_warps(
    const __grid_constant__ AttendArguments a) {
  allow_next_launch();
  const Work work = find_work_of_block<32>(a);
  if (work.queries == 0) return await_inputs();
  HeadCursor cursor(a, work);
  const Visibility visibility(a, work, T::first_query());
  if (T::kIsDecode && blockIdx.x < kPrefetchingBlocks) prefetch_pages<T>(a, work, cursor);
  await_inputs();

  unsigned char* shared = dynamic_shared();
  const int tiles = ceil_div(work.end_key - work.first_key, T::kKeys);
  const auto stage_of = [&](unsigned tile) { return shared + tile % T::kStages * T::kStageBytes; };
  const auto start_copy = [&](int tile) {
    if (tile < tiles)
      copy_tile<T>(a, work, cursor, work.first_key + tile * T::kKeys, stage_of(tile));
    commit_copies();
  };
  LoadedQueries<T::kSliceSize / 16> loaded;
  loaded.load(a, work, T::first_query(), T::slice() * T::kSliceSize, a.pages.head_size);
#pragma unroll 1
  for (int tile = 0; tile < T::kAhead; ++tile) start_copy(tile);
  uint32_t queries[T::kSliceSize / 16][4];
  loaded.round(a.scale, queries);

  const int own_cores = T::key_warp() * T::kWarpKeys / kBandTokens * T::kBandBytes +
                        T::slice() * T::kSliceSize * T::kElementBytes * kBandTokens;
  RunningSoftmax softmax;
  float sums[T::kSums] = {};
  for (int tile = 0; tile < tiles; ++tile) {
    await_copies<T::kAhead - 1>();
    __syncthreads();
    if constexpr (!T::kIsDecode) start_copy(tile + T::kAhead);
    const unsigned char* stage = stage_of(tile);
    const int first_key = work.first_key + tile * T::kKeys + T::key_warp() * T::kWarpKeys;

    float scores[T::kScores] = {};
    multiply_keys<T>(queries, stage + own_cores, scores);
    if constexpr (T::kSlices > 1) {
      add_up_slices<T>(scores, reinterpret_cast<float*>(shared + T::kStages * T::kStageBytes));
    }
    if constexpr (T::kIsInt8) {
      const auto* scales = reinterpret_cast<const float*>(stage + 2 * T::kKeysBytes);
      weigh_codes<T>(a, work, visibility, scales, first_key, softmax, scores);
    } else {
      cap_scores(a, scores);
      visibility.mask(scores, first_key, work.end_key, a.window);
      softmax.weigh(scores, scores);
    }
    softmax.rescale(sums);
    uint32_t weights[T::kScores / 8][4];
    pack_weights(scores, weights);
    multiply_values<T>(weights, stage + T::kKeysBytes + own_cores, sums);
    if constexpr (T::kIsDecode) {
      __syncthreads();
      start_copy(tile + T::kAhead);
    }
  }

  if constexpr (!T::kIsDecode) __syncthreads();  // The partials take the place of the stages.
  auto* partials = reinterpret_cast<float*>(shared);
  write_partials<T>(a, work, softmax, sums, partials);
  __syncthreads();
  finish_tile<T::kKeyWarps>(a, work, partials, T::kQueries);
}

template <class T>
void launch_on_warps(Device& device, const AttendArguments& a) {
  launch<attend_on_warps<T>>(device, T::kIsDecode ? "attend.decode" : "attend.prefill",
                             {.blocks = a.division.items * a.pages.kv_heads,
                              .threads = T::kThreads,
                              .shared_bytes = T::kSharedBytes},
                             a);
}

template <class T>
AttendKernel kernel_on_warps(const DeviceInfo& info, int split_keys) {
  static_assert(T::kSharedBytes < 99 << 10, "sm_89 and sm_120 have no more");
  const int blocks =
      std::clamp(static_cast<int>(info.shared_bytes / T::kSharedBytes), 1, T::kBlocks);
  return {T::kQueries, split_keys, blocks, launch_on_warps<T>};
}

}  // namespace weft::gpu
