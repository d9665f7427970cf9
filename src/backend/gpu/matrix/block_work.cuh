#pragma once

#include "backend/gpu/matrix/runs.cuh"

// What every product kernel does before and after its inner loop.
namespace weft::gpu {

__device__ inline float gate(const Gating& gating, float value, float up) {
  constexpr float kLog2e = 1.44269504f;
  float argument = value;
  if (gating.kind == Gating::Kind::GeluTanh) {
    // (1 + tanh(y)) / 2 is sigmoid(2y), and the factor is 2 * sqrt(2 / pi).
    argument = value * 1.59576912f * fmaf(value * value, 0.044715f, 1);
  } else if (gating.kind == Gating::Kind::ClampedSilu) {
    // Comparisons, since fminf would drop a NaN.
    const float limit = gating.limit;
    value = value > limit ? limit : value;
    up = (up > limit ? limit : up < -limit ? -limit : up) + 1;
    argument = value * gating.alpha;
  }
  return __fdividef(value, 1 + fast_exp2(-kLog2e * argument)) * up;
}

// The two strips of a tile.
struct TileWeights {
  const std::byte* strips[2];

  template <Codes C>
  __device__ TilePiece<C> load(const PackedFormat& format, int piece, int lane) const {
    const int offset = piece * format.piece_bytes;
    return {{load_run<C>(format, strips[0] + offset, lane),
             load_run<C>(format, strips[1] + offset, lane)}};
  }

  // Pieces from `first` up to `end`, by a whole warp.
  __device__ void prefetch(const PackedFormat& format, int first, int end) const {
    if (first >= end) return;
    prefetch_range(strips[0] + first * format.piece_bytes, (end - first) * format.piece_bytes);
    prefetch_range(strips[1] + first * format.piece_bytes, (end - first) * format.piece_bytes);
  }
};

struct PieceRange {
  int first;
  int end;
};

__device__ inline PieceRange pieces_of_split(const Product& a, int split) {
  return {split * a.split_pieces, min(a.pieces, (split + 1) * a.split_pieces)};
}

// A block's tiles and tokens. Its sums lie in kWidth places for each token.
template <int Tiles>
class BlockWork {
 public:
  static constexpr int kWidth = Tiles * kTileRows;

  // With experts, it waits for the inputs, since they say which weights to read.
  __device__ BlockWork(const Product& a, int row_block, int group_index) : a_(a) {
    if (a.groups) {
      await_inputs();
      group = a.groups[group_index];
    } else {
      const int first = group_index * a.group_tokens;
      group = {0, first, min(a.group_tokens, a.tokens - first)};
    }
    while (!a.paired && part_ + 1 < a.part_count && row_block >= a.parts[part_ + 1].first_block) {
      ++part_;
    }
    first_row_ = (row_block - a.parts[part_].first_block) * rows();
  }

  // Strips beyond the matrix repeat its last, and their sums are dropped.
  __device__ TileWeights weights(int tile) const {
    const int strips = (a_.parts[part_].rows + kStripRows - 1) / kStripRows;
    const auto strip = [&](int half) {
      const int index =
          min((first_row_ + (place(tile, half) & (rows() - 1))) / kStripRows, strips - 1);
      return a_.parts[a_.paired ? half : part_].weights +
             size_t(group.expert * strips + index) * (a_.pieces * a_.format.piece_bytes);
    };
    return {{strip(0), strip(1)}};
  }

  // Of the first row of a tile's strip.
  __device__ int place(int tile, int half) const {
    return kStripRows * (a_.paired ? half * Tiles + tile : 2 * tile + half);
  }

  // The whole block finishes and writes sum_at(token, place) for its group.
  template <int Unroll = 1, class SumAt>
  __device__ void write(const SumAt& sum_at) const {
    const ProductPart& part = a_.parts[part_];
    const int own = threadIdx.x & (rows() - 1);
    const int row = first_row_ + own;
    if (row >= part.rows) return;
    const int stride = a_.paired ? blockDim.x / (kWidth / 2) : blockDim.x / kWidth;
    const int first = a_.paired ? threadIdx.x / (kWidth / 2) : threadIdx.x / kWidth;
    const auto bias_of = [&](const ProductPart& one) {
      return one.bias ? one.bias[group.expert * one.rows + row] : 0.0f;
    };
    const float bias = bias_of(part);
    const auto for_each_token = [&](const auto& finish) {
      float* out = part.out + size_t(group.first + first) * part.rows + row;
#pragma unroll Unroll
      for (int token = first; token < group.tokens; token += stride, out += stride * part.rows) {
        finish(token, sum_at(token, own) + bias, out);
      }
    };
    if (a_.paired) {
      const float up_bias = bias_of(a_.parts[1]);
      for_each_token([&](int token, float sum, float* out) {
        *out = gate(a_.gating, sum, sum_at(token, own + kWidth / 2) + up_bias);
      });
    } else {
      for_each_token([&](int token, float sum, float* out) {
        if (a_.given_up || part.soft_cap > 0) sum = cap_or_gate(sum, group.first + token, row);
        // Only this thread adds there. An atomic is used because it needs no answer.
        if (a_.accumulate) {
          atomicAdd(out, sum);
        } else {
          *out = sum;
        }
      });
    }
  }

  Group group;

 private:
  __device__ int rows() const { return a_.paired ? kWidth / 2 : kWidth; }

  __device__ float cap_or_gate(float sum, int slot, int row) const {
    if (a_.given_up) return gate(a_.gating, sum, a_.given_up[size_t(slot) * a_.given_width + row]);
    const float cap = a_.parts[part_].soft_cap;
    return cap * tanhf(__fdividef(sum, cap));
  }

  const Product& a_;
  int part_ = 0;
  int first_row_;
};

}  // namespace weft::gpu
