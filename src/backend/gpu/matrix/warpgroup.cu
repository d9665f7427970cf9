// Products of many tokens on Hopper's wgmma. See tensor_tile.cuh. The two warpgroups do not wait
// for each other, so one decodes while the other multiplies. Whichever warp is last to finish with
// a stage refills it, by one bulk copy. With 256 tokens it is bound by the tensor cores and L2.

#include "backend/gpu/cuda/hopper.cuh"
#include "backend/gpu/matrix/tensor_tile.cuh"

namespace weft::gpu {
namespace {

constexpr int stages_for(int tokens) { return tokens <= 64 ? 4 : 3; }

template <Codes C, int Tokens>
__global__ void __launch_bounds__(kTensorThreads, Tokens <= 64 ? 2 : 1)
    warpgroup(const __grid_constant__ Product a) {
  if constexpr (kHasWarpgroups) {
    constexpr int kStages = stages_for(Tokens);
    constexpr int kStageBytes = Tokens * kTokenPieceBytes;
    __shared__ Barrier filled[kStages];
    __shared__ int warps_done[kStages];
    allow_next_launch();
    const TensorWork work(a, blockIdx.y, blockIdx.x);
    if (work.group.tokens == 0) return;
    const int lane = Warp<32>::lane();
    const TileWeights weights = work.weights(Warp<32>::uniform_index());
    const PieceRange pieces = pieces_of_split(a, blockIdx.z);
    TilePiece<C> loaded = weights.load<C>(a.format, pieces.first, lane);
    weights.prefetch(a.format, pieces.first + 1,
                     min(pieces.end, pieces.first + 1 + a.pieces_ahead));
    if (threadIdx.x < kStages) {
      filled[threadIdx.x].init(1);
      warps_done[threadIdx.x] = 0;
      publish_shared();
    }
    __syncthreads();
    await_inputs();

    const auto fetch = [&](int piece, int stage) {
      if (piece >= pieces.end) return;
      filled[stage].arrive_expecting(core_bytes(work.group));
      copy_bulk(dynamic_shared() + stage * kStageBytes, cores_of(a, work.group, piece),
                core_bytes(work.group), filled[stage]);
    };
    if (threadIdx.x == 0) {
      for (int stage = 0; stage < kStages; ++stage) fetch(pieces.first + stage, stage);
    }

    float sums[Tokens / 2] = {};
    const uint64_t ring = describe_operand(dynamic_shared(), kCoreBytes, kEightTokenBytes);
#pragma unroll 1
    for (int piece = pieces.first; piece < pieces.end; ++piece) {
      const int stage = unsigned(piece - pieces.first) % kStages;
      uint32_t w[8][4];
      loaded.decode(a.format, lane, w);
      loaded = weights.load<C>(a.format, min(piece + 1, pieces.end - 1), lane);
      const int ahead = piece + 1 + a.pieces_ahead;
      if (a.pieces_ahead > 0) weights.prefetch(a.format, ahead, min(pieces.end, ahead + 1));
      filled[stage].wait(unsigned(piece - pieces.first) / kStages);
      pin_operands(w);
      pin_sums(sums);
      begin_products();
#pragma unroll
      for (int j = 0; j < 8; ++j) {
        start_product<half_for(C)>(sums, w[j],
                                   advance_operand(ring, stage * kStageBytes + 2 * j * kCoreBytes));
      }
      commit_products();
      await_products<0>();
      pin_sums(sums);
      if (lane == 0 && atomicAdd(&warps_done[stage], 1) % kTensorTiles == kTensorTiles - 1) {
        fetch(piece + kStages, stage);
      }
      __syncwarp();
    }
    write_sums(a, work, sums);
  }
}

template <Codes C, int Tokens>
void launch_warpgroup(Device& device, const Product& product) {
  launch<warpgroup<C, Tokens>>(device, "product.warpgroup",
                               tensor_shape(product, Tokens, stages_for(Tokens)), product);
}

}  // namespace

void multiply_warpgroup(Device& device, const Product& product) {
  with_tensor_codes(product.format.codes, [&](auto codes) {
    constexpr Codes kCodes = decltype(codes)::value;
    if (product.group_tokens <= 32) return launch_warpgroup<kCodes, 32>(device, product);
    if (product.group_tokens <= 64) return launch_warpgroup<kCodes, 64>(device, product);
    if (product.group_tokens <= 128) return launch_warpgroup<kCodes, 128>(device, product);
    launch_warpgroup<kCodes, 256>(device, product);
  });
}

}  // namespace weft::gpu
