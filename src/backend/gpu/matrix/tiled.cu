// Products of many tokens on mma.sync. See tensor_tile.cuh. With a full group it is bound by
// reading the tokens from shared memory, which every warp does.

#include "backend/gpu/matrix/tensor_tile.cuh"

namespace weft::gpu {
namespace {

constexpr int kTiledStages = 3;
constexpr int kJoinTokens = 4;

template <Codes C, int Tokens>
__global__ void __launch_bounds__(kTensorThreads, Tokens <= 32 ? 2 : 1)
    tiled(const __grid_constant__ Product a) {
  static_assert(kTiledStages * kTokenPieceBytes >= kSumsPitch * sizeof(float));
  allow_next_launch();
  const TensorWork work(a, blockIdx.y, blockIdx.x);
  if (work.group.tokens == 0) return;
  const int lane = Warp<32>::lane();
  const TileWeights weights = work.weights(Warp<32>::uniform_index());
  const PieceRange pieces = pieces_of_split(a, blockIdx.z);
  TilePiece<C> loaded = weights.load<C>(a.format, pieces.first, lane);
  weights.prefetch(a.format, pieces.first + 1, min(pieces.end, pieces.first + 1 + a.pieces_ahead));
  await_inputs();

  const auto stage_of = [&](int piece) {
    return dynamic_shared() + piece % kTiledStages * Tokens * kTokenPieceBytes;
  };
  const auto fetch = [&](int piece) {
    const int bytes = piece < pieces.end ? core_bytes(work.group) : 0;
    for (int at = 16 * threadIdx.x; at < bytes; at += 16 * kTensorThreads) {
      copy_async(stage_of(piece) + at, cores_of(a, work.group, piece) + at);
    }
    commit_copies();
  };
  for (int i = 0; i < kTiledStages - 1; ++i) fetch(pieces.first + i);

  float sums[Tokens / kFewTokens][4] = {};
#pragma unroll 1
  for (int piece = pieces.first; piece < pieces.end; ++piece) {
    uint32_t w[8][4];
    loaded.decode(a.format, lane, w);
    if (piece + 1 < pieces.end) loaded = weights.load<C>(a.format, piece + 1, lane);
    const int ahead = piece + 1 + a.pieces_ahead;
    if (a.pieces_ahead > 0) weights.prefetch(a.format, ahead, min(pieces.end, ahead + 1));
    await_copies<kTiledStages - 2>();
    __syncthreads();
    fetch(piece + kTiledStages - 1);
    const unsigned char* own_row = stage_of(piece) + 16 * lane;
#pragma unroll
    for (int first = 0; first < Tokens / kFewTokens; first += 4) {
      if (first * kFewTokens >= work.group.tokens) break;
#pragma unroll
      for (int j = 0; j < 4; ++j) {
#pragma unroll
        for (int eight = first; eight < first + 4; ++eight) {
          uint32_t x[4];
          load_matrices(x, own_row + eight * kEightTokenBytes + 4 * j * kCoreBytes);
          multiply_add<half_for(C)>(sums[eight], w[2 * j], x[0], x[1]);
          multiply_add<half_for(C)>(sums[eight], w[2 * j + 1], x[2], x[3]);
        }
      }
    }
  }
  float flat[Tokens / 2];
#pragma unroll
  for (int i = 0; i < Tokens / 2; ++i) flat[i] = sums[i / 4][i % 4];
  write_sums(a, work, flat);
}

// Adds the splits in order, so that the result is the same in every run.
__global__ void __launch_bounds__(kTensorThreads) join(const __grid_constant__ Product a) {
  allow_next_launch();
  const TensorWork work(a, blockIdx.y, blockIdx.x);
  await_inputs();
  const size_t stride = size_t(a.row_blocks) * a.tokens * TensorWork::kWidth;
  const auto sum_at = [&](int token, int place) {
    const float* partial = partial_sums(a, 0, blockIdx.y, work.group.first + token) + place;
    float sum = 0;
#pragma unroll 4
    for (int split = 0; split < a.splits; ++split) sum += partial[split * stride];
    return sum;
  };
  work.write(sum_at);
}

template <Codes C, int Tokens>
void launch_tiled(Device& device, const Product& product) {
  launch<tiled<C, Tokens>>(device, "product.tiled", tensor_shape(product, Tokens, kTiledStages),
                           product);
}

}  // namespace

void multiply_tiled(Device& device, const Product& product) {
  with_tensor_codes(product.format.codes, [&](auto codes) {
    constexpr Codes kCodes = decltype(codes)::value;
    if (product.group_tokens <= 32) return launch_tiled<kCodes, 32>(device, product);
    launch_tiled<kCodes, 128>(device, product);
  });
}

void join_splits(Device& device, const Product& product) {
  Product joined = product;
  joined.group_tokens = kJoinTokens;
  const LaunchShape shape{.blocks = (product.tokens + kJoinTokens - 1) / kJoinTokens,
                          .blocks_y = product.row_blocks,
                          .threads = kTensorThreads};
  launch<join>(device, "product.join", shape, joined);
}

}  // namespace weft::gpu
