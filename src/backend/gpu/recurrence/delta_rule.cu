// The delta rule, token by token. Columns of S do not affect each other, so a block takes 16 of one
// head of one sequence, and keeps them in registers from its first token to its last:
//
//                  keys 0-3  4-7     ...  28-31   32-35   ...
//     column 0     lane 0    lane 1  ...  lane 7  lane 0  ...
//     column 1     lane 8    lane 9  ...
//
// Tokens come through shared memory a tile at a time, and the next tile is loaded into registers
// meanwhile. A token gets the same arithmetic wherever it stands, so chunks change no bit. Decode
// is bound by reading and writing S, and prefill by multiply-adds and loads from shared memory.

#include "backend/gpu/kernels/warp.cuh"
#include "backend/gpu/recurrence/kernels.h"

namespace weft::gpu {
namespace {

constexpr int kColumnLanes = 8;
constexpr int kBlockColumns = kHeadSizeMultiple;
constexpr int kRuleThreads = kColumnLanes * kBlockColumns;
constexpr int kTileTokens = kRuleThreads / kBlockColumns;

// A lane's part of a column, a query or a key: vectors part, part + kColumnLanes, and so on.
template <int Vectors>
struct KeyPart {
  // Zeros if `from` is null, and past the stride.
  __device__ static KeyPart load(const float* from, int stride) {
    KeyPart loaded;
#pragma unroll
    for (int j = 0; j < Vectors; ++j) {
      loaded.vectors[j] = from && first_key(j) < stride
                              ? *reinterpret_cast<const float4*>(from + first_key(j))
                              : make_float4(0, 0, 0, 0);
    }
    return loaded;
  }

  __device__ void store(float* to, int stride) const {
#pragma unroll
    for (int j = 0; j < Vectors; ++j) {
      if (first_key(j) < stride) *reinterpret_cast<float4*>(to + first_key(j)) = vectors[j];
    }
  }

  // Over the whole column.
  template <int Width>
  __device__ float dot(const KeyPart& other) const {
    float4 sums = make_float4(0, 0, 0, 0);
#pragma unroll
    for (int j = 0; j < Vectors; ++j) {
      sums.x = fmaf(vectors[j].x, other.vectors[j].x, sums.x);
      sums.y = fmaf(vectors[j].y, other.vectors[j].y, sums.y);
      sums.z = fmaf(vectors[j].z, other.vectors[j].z, sums.z);
      sums.w = fmaf(vectors[j].w, other.vectors[j].w, sums.w);
    }
    return Warp<Width>::template sum<kColumnLanes>((sums.x + sums.y) + (sums.z + sums.w));
  }

  __device__ void decay_and_add(float decay, const KeyPart& key, float change) {
#pragma unroll
    for (int j = 0; j < Vectors; ++j) {
      vectors[j].x = fmaf(key.vectors[j].x, change, vectors[j].x * decay);
      vectors[j].y = fmaf(key.vectors[j].y, change, vectors[j].y * decay);
      vectors[j].z = fmaf(key.vectors[j].z, change, vectors[j].z * decay);
      vectors[j].w = fmaf(key.vectors[j].w, change, vectors[j].w * decay);
    }
  }

  __device__ static int first_key(int j) {
    return 4 * (j * kColumnLanes + threadIdx.x % kColumnLanes);
  }

  static constexpr int kKeys = 4 * Vectors * kColumnLanes;
  float4 vectors[Vectors];
};

template <int Vectors>
struct alignas(16) TokenTile {
  float queries_and_keys[kTileTokens][2][KeyPart<Vectors>::kKeys];
  float values[kTileTokens][kBlockColumns];
  TokenGates gates[kTileTokens];
};

// One thread's share of a tile, on its way there: part of a query or a key, and a value.
template <int Vectors>
class TileLoader {
 public:
  __device__ TileLoader(const RecurArguments& a, int head, int first_column) : a_(a), head_(head) {
    const RecurrentLayout& layout = a.layout;
    const int key_head =
        a.tiled_heads ? head % layout.key_heads : head / (layout.value_heads / layout.key_heads);
    key_offset_ = (is_key() * layout.key_heads + key_head) * layout.key_stride();
    value_offset_ = layout.first_value() + head * layout.value_size + first_column + column();
  }

  __device__ void load(int first_row, int end_row) {
    const size_t row = first_row + token();
    if (first_row + token() >= end_row) return;
    const float* mixed = a_.mixed + row * a_.layout.mixed_width();
    part_ = KeyPart<Vectors>::load(mixed + key_offset_, a_.layout.key_stride());
    value_ = mixed[value_offset_];
    gates_ = a_.gates[row * a_.layout.value_heads + head_];
  }

  __device__ void store(TokenTile<Vectors>& tile) const {
    part_.store(tile.queries_and_keys[token()][is_key()], part_.kKeys);
    tile.values[token()][column()] = value_;
    if (column() == 0) tile.gates[token()] = gates_;
  }

 private:
  static_assert(kBlockColumns == 2 * kColumnLanes);
  __device__ static int token() { return threadIdx.x / kBlockColumns; }
  __device__ static int column() { return threadIdx.x % kBlockColumns; }
  __device__ static int is_key() { return column() / kColumnLanes; }

  const RecurArguments& a_;
  int head_;
  int key_offset_;
  int value_offset_;
  KeyPart<Vectors> part_{};
  float value_ = 0;
  TokenGates gates_{};
};

template <int Width, int Vectors>
__global__ void __launch_bounds__(kRuleThreads)
    delta_rule_kernel(const __grid_constant__ RecurArguments a) {
  using Part = KeyPart<Vectors>;
  __shared__ TokenTile<Vectors> tiles[2];
  const RecurrentLayout& layout = a.layout;
  const int own_column = threadIdx.x / kColumnLanes;
  const int first_column = blockIdx.y * kBlockColumns;  // Counted through all heads.
  const size_t in_state = static_cast<size_t>(first_column + own_column) * layout.key_stride();
  TileLoader<Vectors> loader(a, first_column / layout.value_size, first_column % layout.value_size);
  allow_next_launch();
  const SequenceView sequence = a.step.sequences[blockIdx.x];
  const float* start = a.state(sequence);
  await_inputs();

  Part column = Part::load(start ? start + in_state : nullptr, layout.key_stride());
  float* results = a.mixed + layout.first_value() + first_column + own_column;
  int row = sequence.first_row;
  int side = 0;
  for (int save = 0; save < sequence.save_count; ++save) {
    const int end = sequence.first_row + a.saved_rows(sequence, save);
    float* saved = a.saved_state(sequence, save) + in_state;
    loader.load(row, end);
    for (; row < end; side ^= 1) {
      TokenTile<Vectors>& tile = tiles[side];
      loader.store(tile);
      __syncthreads();
      loader.load(row + kTileTokens, end);
      const int tokens = end - row < kTileTokens ? end - row : kTileTokens;
#pragma unroll 2
      for (int token = 0; token < tokens; ++token, ++row) {
        const Part query = Part::load(tile.queries_and_keys[token][0], Part::kKeys);
        const Part key = Part::load(tile.queries_and_keys[token][1], Part::kKeys);
        const TokenGates gates = tile.gates[token];
        const float recalled = column.template dot<Width>(key);
        const float error = fmaf(-gates.decay, recalled, tile.values[token][own_column]);
        column.decay_and_add(gates.decay, key, error * gates.strength);
        const float result = column.template dot<Width>(query);
        if (threadIdx.x % kColumnLanes == 0) {
          results[static_cast<size_t>(row) * layout.mixed_width()] = result;
        }
      }
    }
    column.store(saved, layout.key_stride());
  }
}

}  // namespace

void launch_delta_rule(Device& device, const RecurArguments& arguments) {
  static_assert(KeyPart<8>::kKeys == kMaxKeySize);
  const LaunchShape shape{.blocks = arguments.step.sequence_count,
                          .blocks_y = arguments.layout.values() / kBlockColumns,
                          .threads = kRuleThreads};
  with_warp_width(device, [&](auto width) {
    constexpr int kWidth = decltype(width)::value;
    if (arguments.layout.key_size <= KeyPart<4>::kKeys) {
      launch<delta_rule_kernel<kWidth, 4>>(device, "recur.rule", shape, arguments);
    } else {
      launch<delta_rule_kernel<kWidth, 8>>(device, "recur.rule", shape, arguments);
    }
  });
}

}  // namespace weft::gpu
