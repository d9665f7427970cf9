#pragma once

#include "backend/gpu/attention/finish.cuh"

// The running softmax of the tensor-core kernels, in the layout of a product's sums. A warp has 16
// queries. With g = lane / 4 and c = 2 * (lane % 4), a lane's element i belongs to
//
//     query g + 8 * (i / 2 % 2),   column 8 * (i / 4) + c + i % 2
namespace weft::gpu {

using MatrixWarp = Warp<32>;
inline constexpr int kWarpQueries = 16;

__device__ constexpr int half_of(int element) { return element / 2 % 2; }
__device__ constexpr int column_of(int element) { return element / 4 * 8 + element % 2; }
__device__ inline int first_column() { return MatrixWarp::lane() % 4 * 2; }

// One of a lane's two queries. Those past the tile's end are for nobody.
__device__ inline int query_of_lane(int first_query, int half) {
  return first_query + MatrixWarp::lane() / 4 + 8 * half;
}

// Pages put the columns of a head in such an order that a lane has elements 16 * step + 2 * c and
// the next three.
template <int Count>
__device__ Quad quad_of(const float (&sums)[Count], int step, int half) {
  const float* own = sums + 8 * step + 2 * half;
  return {{own[0], own[1], own[4], own[5]}};
}

// A lane's share of a warp's queries, from element `first` on. Past a head's `size` it is zero.
template <int Steps>
struct LoadedQueries {
  Quad quads[2][Steps];

  __device__ void load(const AttendArguments& a, const Work& work, int first_query, int first,
                       int size) {
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      const int query = min(query_of_lane(first_query, half), work.queries - 1);
      const float* q = a.q + work.offset(a, query) + first + 2 * first_column();
#pragma unroll
      for (int step = 0; step < Steps; ++step) {
        quads[half][step] = first + 16 * step < size ? load_quad(q + 16 * step) : Quad{};
      }
    }
  }

  __device__ void round(float scale, uint32_t (&operands)[Steps][4]) const {
#pragma unroll
    for (int i = 0; i < 4 * Steps; ++i) {
      const float* pair = quads[i % 2][i / 4].at + i % 4 / 2 * 2;
      operands[i / 4][i % 4] = pack_halves<Half::F16>(pair[0] * scale, pair[1] * scale);
    }
  }
};

// Which keys a warp's queries see.
class Visibility {
 public:
  __device__ Visibility(const AttendArguments& a, const Work& work, int first_query) {
    const auto position = [&](int query) { return work.position(a, min(query, work.queries - 1)); };
    for (int half = 0; half < 2; ++half)
      positions_[half] = position(query_of_lane(first_query, half));
    first_for_all_ = position(first_query + kWarpQueries - 1) + 1 - a.window;
    end_for_all_ = min(position(first_query) + 1, work.end_key);
  }

  // Gives unseen keys a score of minus infinity, whatever they had. Most tiles need nothing.
  template <int Count>
  __device__ void mask(float (&scores)[Count], int first_key, int end_key, int window) const {
    if (first_key >= first_for_all_ && first_key + 2 * Count <= end_for_all_) return;
    const int own_key = first_key + first_column();
#pragma unroll
    for (int i = 0; i < Count; ++i) {
      const int last = positions_[half_of(i)] - own_key;
      const bool is_seen =
          column_of(i) <= min(last, end_key - 1 - own_key) && column_of(i) > last - window;
      if (!is_seen) scores[i] = -INFINITY;
    }
  }

 private:
  int positions_[2];
  int first_for_all_;
  int end_for_all_;
};

template <int Count>
__device__ void cap_scores(const AttendArguments& a, float (&scores)[Count]) {
  if (a.soft_cap <= 0) return;
  const float inverse = __fdividef(1, a.soft_cap);
#pragma unroll
  for (int i = 0; i < Count; ++i) scores[i] = softly_capped(scores[i], a.soft_cap, inverse);
}

struct RunningSoftmax {
  float exponents[2] = {kNoExponent, kNoExponent};
  float totals[2] = {};  // Of this lane's columns.
  float kept[2];         // What `rescale` multiplies by.

  // Turns scores into weights. Exponents rise to the largest of `bounds`, which may be the scores.
  template <int Count>
  __device__ void weigh(float (&scores)[Count], const float (&bounds)[Count]) {
    float largest[2] = {exponents[0], exponents[1]};
#pragma unroll
    for (int i = 0; i < Count; ++i) largest[half_of(i)] = fmaxf(largest[half_of(i)], bounds[i]);
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      const float exponent = MatrixWarp::largest<4>(largest[half]);
      kept[half] = fast_exp2(exponents[half] - exponent);
      exponents[half] = exponent;
      totals[half] *= kept[half];
    }
#pragma unroll
    for (int i = 0; i < Count; ++i) {
      scores[i] = fast_exp2(scores[i] - exponents[half_of(i)]);
      totals[half_of(i)] += scores[i];
    }
  }

  // Brings the sums of earlier keys to the exponents of the last `weigh`.
  template <int Count>
  __device__ void rescale(float (&sums)[Count]) const {
#pragma unroll
    for (int i = 0; i < Count; ++i) sums[i] *= kept[half_of(i)];
  }

  __device__ float total(int half) const { return MatrixWarp::sum<4>(totals[half]); }
};

// Rounds weights to the A operands of the product with the values.
template <int Count>
__device__ void pack_weights(const float (&weights)[Count], uint32_t (&operands)[Count / 8][4]) {
#pragma unroll
  for (int i = 0; i < Count / 2; ++i) {
    operands[i / 4][i % 4] = pack_halves<Half::F16>(weights[2 * i], weights[2 * i + 1]);
  }
}

}  // namespace weft::gpu
