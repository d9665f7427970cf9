// Products of up to 8 tokens, bound by memory. A block takes one tile, and its warps split the
// columns. Each warp copies its pieces through a ring of its own in shared memory, and fills that
// before the kernel ahead has ended, so that memory stays busy between the two. Tensor cores do the
// sums, which leaves the other units to decode.

#include "backend/gpu/kernels/warp.cuh"
#include "backend/gpu/matrix/block_work.cuh"

namespace weft::gpu {
namespace {

using Lanes = Warp<32>;

// What a warp leaves in its shared memory at the end.
struct WarpResult {
  float sums[kFewTokens][kTileRows];
  float squares;
};

// A piece's share of the tokens, for one lane: two steps in each.
using TokenOperands = uint4[4];

template <Half Type>
__device__ void multiply_piece(float (&sums)[4], const uint32_t (&w)[8][4],
                               const TokenOperands& x) {
#pragma unroll
  for (int j = 0; j < 4; ++j) {
    multiply_add<Type>(sums, w[2 * j], x[j].x, x[j].y);
    multiply_add<Type>(sums, w[2 * j + 1], x[j].z, x[j].w);
  }
}

// Tokens in InputForm::Fragments.
template <Codes C>
class PreparedTokens {
 public:
  __device__ PreparedTokens(const Product& a, const Group& group, void* /*staging*/)
      : a_(a),
        own_(static_cast<const uint4*>(a.in) + group.first * 16 + Lanes::lane()),
        is_used_(Lanes::lane() / kRowRuns < group.tokens) {}

  __device__ void fetch(int piece) {
    if (!is_used_) return;
#pragma unroll
    for (int i = 0; i < 4; ++i) x_[i] = own_[piece * a_.slot_count * 16 + 32 * i];
  }
  __device__ void stage() {}

  __device__ void multiply(const PackedFormat& format, const TilePiece<C>& piece, int next) {
    uint32_t w[8][4];
    piece.decode(format, Lanes::lane(), w);
    multiply_piece<half_for(C)>(sums_, w, x_);
    fetch(next);
  }

  __device__ void finish(WarpResult& result) const {
    const int lane = Lanes::lane();
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      result.sums[lane % 4 * 2 + i % 2][i / 2 * kStripRows + lane / 4] = sums_[i];
    }
  }

 private:
  const Product& a_;
  const uint4* own_;
  bool is_used_;
  TokenOperands x_ = {};
  float sums_[4] = {};
};

// One row of floats, which each warp rounds for itself. That saves a launch. The norm's factor for
// the whole row is applied at the end.
//
// The instruction has columns for 8 tokens, so each half of each run gets one to itself. A lane
// then receives the sums of just the codes that it holds, and scales those in place of every
// weight.
template <Codes C>
class RawToken {
 public:
  __device__ RawToken(const Product& a, const Group& group, void* staging)
      : a_(a),
        row_(static_cast<const float*>(a.in) + size_t(group.first / a.items_per_row) * a.columns),
        staged_(static_cast<uint4*>(staging)) {}

  __device__ void fetch(int piece) {
    const int column = piece * kPieceColumns + 4 * Lanes::lane();
    next_ = {0, 0, 0, 0};
    if (column < a_.columns) {
      next_ = *reinterpret_cast<const float4*>(row_ + column);
      if (a_.norm) weight_ = *reinterpret_cast<const float4*>(a_.norm + column);
    }
  }

  // Lane 8t + j has step j of run t.
  __device__ void stage() {
    const int lane = Lanes::lane();
    const auto [x, y, z, w] = next_;
    squares_ = fmaf(x, x, fmaf(y, y, fmaf(z, z, fmaf(w, w, squares_))));
    reinterpret_cast<uint2*>(staged_ + lane % 8 / 2 * kRowRuns + lane / 8)[lane % 2] = {
        pack_halves<half_for(C)>(x * weight_.x, y * weight_.y),
        pack_halves<half_for(C)>(z * weight_.z, w * weight_.w)};
  }

  __device__ void multiply(const PackedFormat& format, const TilePiece<C>& piece, int next) {
    fetch(next);
    const int lane = Lanes::lane();
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      if (lane / 4 == lane % 4 * 2 + i / 2) x_[i] = staged_[i * kRowRuns + lane % 4];
    }
    uint32_t w[8][4];
    if constexpr (has_scales(C)) {
#pragma unroll
      for (int i = 0; i < 32; ++i) w[i / 4][i % 4] = code_pair(format, piece.runs[i % 2], i / 2);
      float code_sums[4] = {};
      multiply_piece<Half::BF16>(code_sums, w, x_);
      add_scaled(format, piece, code_sums);
    } else {
      piece.decode(format, lane, w);
      multiply_piece<half_for(C)>(sums_, w, x_);
    }
  }

  __device__ void finish(WarpResult& result) const {
    const float top = Lanes::sum<kRowRuns>(sums_[0] + sums_[1]);
    const float bottom = Lanes::sum<kRowRuns>(sums_[2] + sums_[3]);
    const float squares = Lanes::sum(squares_);
    if (Lanes::lane() == 0) result.squares = squares;
    if (Lanes::lane() % kRowRuns > 0) return;
    result.sums[0][Lanes::lane() / kRowRuns] = top;
    result.sums[0][Lanes::lane() / kRowRuns + kStripRows] = bottom;
  }

 private:
  __device__ void add_scaled(const PackedFormat& format, const TilePiece<C>& piece,
                             const float (&code_sums)[4]) {
    float x_sums[4] = {};
    if constexpr (!is_signed(C)) {
      uint32_t ones[8][4];
#pragma unroll
      for (int i = 0; i < 32; ++i) ones[i / 4][i % 4] = kOne;
      multiply_piece<Half::BF16>(x_sums, ones, x_);
    }
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      const Steps steps = steps_of(format, piece.runs[i / 2], Lanes::lane());
      float sum = code_sums[i];
      if constexpr (!is_signed(C)) {
        sum = fmaf(-128.0f - format.offset, x_sums[i], sum);
        sums_[i] = fmaf(steps.min[i % 2], x_sums[i], sums_[i]);
      }
      sums_[i] = fmaf(steps.step[i % 2], sum, sums_[i]);
    }
  }

  const Product& a_;
  const float* row_;
  uint4* staged_;
  float4 next_;
  float4 weight_{1, 1, 1, 1};
  TokenOperands x_ = {};
  float sums_[4] = {};
  float squares_ = 0;
};

template <Codes C>
__device__ void copy_piece(std::byte* to, const std::byte* from, int piece_bytes) {
  constexpr int kCodeBytes = 4 * code_bits(C) * kPieceRuns;
  constexpr int kWarpBytes = 32 * 16;
#pragma unroll
  for (int at = 0; at < kCodeBytes + has_scales(C); at += kWarpBytes) {
    if (at + kWarpBytes <= kCodeBytes || at + 16 * Lanes::lane() < piece_bytes) {
      copy_async(to + at, from + at);
    }
  }
}

template <Codes C, Scales S, class Tokens>
__global__ void __launch_bounds__(32 * kMaxFewSplits, 1) few(const __grid_constant__ Product a) {
  allow_next_launch();
  const BlockWork<kFewTiles> work(a, blockIdx.x, blockIdx.y);
  if (work.group.tokens == 0) return;
  const int lane = Lanes::lane();
  PackedFormat format = a.format;
  format.scales = S;  // As constants, they save a fifth of the instructions.
  const int piece_bytes = format.piece_bytes = piece_bytes_of(C, S);
  const auto memory_of = [&](int warp) {
    return reinterpret_cast<std::byte*>(dynamic_shared()) + warp * few_warp_bytes(format, a.stages);
  };
  const int warp = Lanes::uniform_index();
  std::byte* const ring = memory_of(warp);
  const int ring_bytes = a.stages * 2 * piece_bytes;
  const PieceRange pieces = pieces_of_split(a, warp);

  const TileWeights weights = work.weights(0);
  int copied = pieces.first;
  const auto refill = [&](int stage) {
    if (copied < pieces.end) {
      const int offset = copied++ * piece_bytes + 16 * lane;
      std::byte* to = ring + stage + 16 * lane;
      copy_piece<C>(to, weights.strips[0] + offset, piece_bytes);
      copy_piece<C>(to + piece_bytes, weights.strips[1] + offset, piece_bytes);
    }
    commit_copies();
  };
#pragma unroll 1
  for (int stage = 0; stage < ring_bytes; stage += 2 * piece_bytes) refill(stage);
  weights.prefetch(format, copied, min(pieces.end, copied + a.pieces_ahead));
  Tokens tokens(a, work.group, ring + ring_bytes);
  await_inputs();

  tokens.fetch(pieces.first);
  int stage = 0;
#pragma unroll 1
  for (int piece = pieces.first; piece < pieces.end; ++piece) {
    tokens.stage();
    if (a.stages == 2)
      await_copies<1>();
    else if (a.stages == 3)
      await_copies<2>();
    else if (a.stages == 4)
      await_copies<3>();
    else
      await_copies<5>();
    __syncwarp();
    const TilePiece<C> loaded{
        {load_run<C, Space::Shared>(format, ring + stage, lane),
         load_run<C, Space::Shared>(format, ring + stage + piece_bytes, lane)}};
    tokens.multiply(format, loaded, min(piece + 1, pieces.end - 1));
    __syncwarp();
    refill(stage);
    stage = stage + 2 * piece_bytes == ring_bytes ? 0 : stage + 2 * piece_bytes;
  }

  tokens.finish(*reinterpret_cast<WarpResult*>(ring));
  __syncthreads();
  const auto sum_at = [&](int token, int place) {
    float sum = 0;
    float squares = 0;
#pragma unroll 1
    for (int split = 0; split < a.splits; ++split) {
      const auto& result = *reinterpret_cast<const WarpResult*>(memory_of(split));
      sum += result.sums[token][place];
      squares += result.squares;
    }
    return a.norm ? sum * rsqrtf(__fdividef(squares, a.columns) + a.epsilon) : sum;
  };
  work.write(sum_at);
}

template <template <Codes> class Tokens>
void launch_few(Device& device, const char* name, const Product& product) {
  const LaunchShape shape{
      .blocks = product.row_blocks,
      .blocks_y = product.group_count,
      .threads = 32 * product.splits,
      .shared_bytes = size_t(product.splits) * few_warp_bytes(product.format, product.stages)};
  with_tensor_codes(product.format.codes, [&](auto codes) {
    with_constant<Scales::F16, Scales::Nibbles>(product.format.scales, [&](auto scales) {
      constexpr Codes kCodes = decltype(codes)::value;
      constexpr Scales kScales = decltype(scales)::value;
      if constexpr (go_together(kCodes, kScales)) {
        launch<few<kCodes, kScales, Tokens<kCodes>>>(device, name, shape, product);
      }
    });
  });
}

}  // namespace

void multiply_single(Device& device, const Product& product) {
  launch_few<RawToken>(device, "product.single", product);
}

void multiply_few(Device& device, const Product& product) {
  launch_few<PreparedTokens>(device, "product.few", product);
}

}  // namespace weft::gpu
