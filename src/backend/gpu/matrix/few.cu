// Products of up to 8 tokens, bound by memory. A block takes one tile, and its warps split the
// columns. Weights go from memory straight to registers, and tensor cores do the sums, which leaves
// the other units to decode. The first loads are issued before the kernel ahead has ended, so that
// memory stays busy between the two.

#include "backend/gpu/kernels/warp.cuh"
#include "backend/gpu/matrix/block_work.cuh"

namespace weft::gpu {
namespace {

using Lanes = Warp<32>;

constexpr int kPiecesInFlight = 2;

// Tokens in InputForm::Fragments.
class PreparedTokens {
 public:
  __device__ PreparedTokens(const Product& a, const Group& group)
      : own_(static_cast<const uint4*>(a.in) + group.first * 16 + Lanes::lane()),
        stride_(a.slot_count * 16) {}

  __device__ void fetch(int piece) {
#pragma unroll
    for (int i = 0; i < 4; ++i) next_[i] = own_[piece * stride_ + 32 * i];
  }
  __device__ void take(uint4 (&operands)[4]) {
#pragma unroll
    for (int i = 0; i < 4; ++i) operands[i] = next_[i];
  }
  __device__ float squares() const { return 0; }

 private:
  const uint4* own_;
  int stride_;
  uint4 next_[4];
};

// One row of floats, which each warp rounds for itself. That saves a launch. The norm's factor for
// the whole row is applied to the sums.
template <Half Type>
class RawToken {
 public:
  __device__ RawToken(const Product& a, const Group& group)
      : a_(a),
        row_(static_cast<const float*>(a.in) + size_t(group.first / a.items_per_row) * a.columns) {}

  __device__ void fetch(int piece) {
    const int column = piece * kPieceColumns + 4 * Lanes::lane();
    x_ = {0, 0, 0, 0};
    if (column >= a_.columns) return;
    x_ = *reinterpret_cast<const float4*>(row_ + column);
    if (a_.norm) weight_ = *reinterpret_cast<const float4*>(a_.norm + column);
  }

  // Lane 8t + j holds step j of run t.
  __device__ void take(uint4 (&operands)[4]) {
    __shared__ uint4 staged[kMaxFewSplits][4][kRowRuns];
    const int lane = Lanes::lane();
    auto& own = staged[Lanes::index()];
    squares_ += x_.x * x_.x + x_.y * x_.y + x_.z * x_.z + x_.w * x_.w;
    __syncwarp();
    reinterpret_cast<uint2*>(&own[lane % 8 / 2][lane / 8])[lane % 2] = {
        pack_halves<Type>(x_.x * weight_.x, x_.y * weight_.y),
        pack_halves<Type>(x_.z * weight_.z, x_.w * weight_.w)};
    __syncwarp();
#pragma unroll
    for (int i = 0; i < 4; ++i) operands[i] = own[i][lane % kRowRuns];
  }
  __device__ float squares() const { return Lanes::sum(squares_); }

 private:
  const Product& a_;
  const float* row_;
  float4 x_;
  float4 weight_{1, 1, 1, 1};
  float squares_ = 0;
};

template <Codes C, class Tokens>
__global__ void __launch_bounds__(32 * kMaxFewSplits) few(const __grid_constant__ Product a) {
  __shared__ float warp_sums[kMaxFewSplits][kFewTokens][kTileRows];
  __shared__ float warp_squares[kMaxFewSplits];
  allow_next_launch();
  const BlockWork<kFewTiles> work(a, blockIdx.x, blockIdx.y);
  if (work.group.tokens == 0) return;
  const int lane = Lanes::lane();
  const TileWeights weights = work.weights(0);
  const auto [first, end] = pieces_of_split(a, Lanes::index());

  TilePiece<C> loaded[kPiecesInFlight];
#pragma unroll
  for (int i = 0; i < kPiecesInFlight; ++i) {
    loaded[i] = weights.load<C>(a.format, min(first + i, end - 1), lane);
  }
  weights.prefetch(a.format, first + kPiecesInFlight,
                   min(end, first + kPiecesInFlight + a.pieces_ahead));
  await_inputs();

  Tokens tokens(a, work.group);
  tokens.fetch(first);
  float sums[2][4] = {};  // Two chains, to halve the wait for each instruction.
#pragma unroll 1
  for (int round = first; round < end; round += kPiecesInFlight) {
    if (a.rolling) {
      const int ahead = round + kPiecesInFlight + a.pieces_ahead;
      weights.prefetch(a.format, ahead, min(end, ahead + kPiecesInFlight));
    }
#pragma unroll
    for (int i = 0; i < kPiecesInFlight; ++i) {
      const int piece = round + i;
      if (piece >= end) break;
      uint4 x[4];
      tokens.take(x);
      if (piece + 1 < end) tokens.fetch(piece + 1);
      uint32_t w[8][4];
      loaded[i].decode(a.format, lane, w);
#pragma unroll
      for (int j = 0; j < 4; ++j) {
        multiply_add<half_for(C)>(sums[0], w[2 * j], x[j].x, x[j].y);
        multiply_add<half_for(C)>(sums[1], w[2 * j + 1], x[j].z, x[j].w);
      }
      if (piece + kPiecesInFlight < end) {
        loaded[i] = weights.load<C>(a.format, piece + kPiecesInFlight, lane);
      }
    }
  }

#pragma unroll
  for (int i = 0; i < 4; ++i) {
    warp_sums[Lanes::index()][lane % 4 * 2 + i % 2][i / 2 * kStripRows + lane / 4] =
        sums[0][i] + sums[1][i];
  }
  const float squares = tokens.squares();
  if (lane == 0) warp_squares[Lanes::index()] = squares;
  __syncthreads();
  const auto sum_at = [&](int token, int place) {
    float sum = 0;
    float all_squares = 0;
    for (int warp = 0; warp < a.splits; ++warp) {
      sum += warp_sums[warp][token][place];
      all_squares += warp_squares[warp];
    }
    return a.norm ? sum * rsqrtf(__fdividef(all_squares, a.columns) + a.epsilon) : sum;
  };
  work.write(sum_at, 0, work.group.tokens);
}

LaunchShape few_shape(const Product& product) {
  return {.blocks = product.row_blocks,
          .blocks_y = product.group_count,
          .threads = 32 * product.splits};
}

}  // namespace

void multiply_single(Device& device, const Product& product) {
  with_tensor_codes(product.format.codes, [&](auto codes) {
    constexpr Codes kCodes = decltype(codes)::value;
    launch<few<kCodes, RawToken<half_for(kCodes)>>>(device, "product.single", few_shape(product),
                                                    product);
  });
}

void multiply_few(Device& device, const Product& product) {
  with_tensor_codes(product.format.codes, [&](auto codes) {
    launch<few<decltype(codes)::value, PreparedTokens>>(device, "product.few", few_shape(product),
                                                        product);
  });
}

}  // namespace weft::gpu
