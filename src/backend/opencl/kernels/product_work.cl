// What every product does before and after its inner loop. A work-group has one group of tokens,
// and two sides of SIDE_ROWS rows: consecutive ones of one matrix, or the same ones of a gate and
// of its up projection.

#include "group.cl"

// ProductShape in products.cpp.
typedef struct {
  int4 rows;
  int4 first_blocks;
  float4 soft_caps;
  int pieces;
  int tokens;
  int group_tokens;
  int accumulate;
  int paired;
  int given_width;
  int gating;
  float alpha;
  float limit;
} ProductShape;

#define GATING_GELU_TANH 1
#define GATING_CLAMPED_SILU 2

#define PART(i) global const uchar *weights##i, global const float *bias##i, global float *out##i
#define PRODUCT_PARAMETERS                                                        \
  ProductShape a, PART(0), PART(1), PART(2), PART(3), global const Group *groups, \
      global const float *given_up
#define OF_PART(name) (part == 0 ? name##0 : part == 1 ? name##1 : part == 2 ? name##2 : name##3)

typedef struct {
  Group group;
  int rows;
  int first_rows[2];
  global const uchar* weights[2];
  global const float* biases[2];
  global const float* given_up;
  global float* out;
  float soft_cap;
} Work;

#define FIND_WORK(side_rows, block, group)                                                    \
  find_work(a, weights0, bias0, out0, weights1, bias1, out1, weights2, bias2, out2, weights3, \
            bias3, out3, groups, given_up, side_rows, block, group)

INLINE Work find_work(PRODUCT_PARAMETERS, int side_rows, int block, int group) {
  const int4 is_reached = block >= a.first_blocks;
  const int part = -(is_reached.s1 + is_reached.s2 + is_reached.s3);
  const int first = group * a.group_tokens;
  Work work = {.group = {0, first, min(a.group_tokens, a.tokens - first)},
               .rows = OF_PART(a.rows.s),
               .weights = {OF_PART(weights), a.paired ? weights1 : OF_PART(weights)},
               .biases = {OF_PART(bias), a.paired ? bias1 : OF_PART(bias)},
               .given_up = given_up,
               .out = OF_PART(out),
               .soft_cap = OF_PART(a.soft_caps.s)};
  if (groups) work.group = groups[group];
  work.first_rows[0] = (block - OF_PART(a.first_blocks.s)) * side_rows * (a.paired ? 1 : 2);
  work.first_rows[1] = work.first_rows[0] + (a.paired ? 0 : side_rows);
  const size_t strips = (size_t)work.group.expert * ceil_div(work.rows, STRIP_ROWS);
  UNROLL for (int side = 0; side < 2; ++side) work.weights[side] += strips * a.pieces * PIECE_BYTES;
  return work;
}

// Rows beyond the matrix repeat its last, and their sums are dropped.
INLINE Run run_of(ProductShape a, const Work* work, int side, int row, int run) {
  row += side ? work->first_rows[1] : work->first_rows[0];
  return load_run(side ? work->weights[1] : work->weights[0], a.pieces, min(row, work->rows - 1),
                  run);
}

INLINE float gated(ProductShape a, float value, float up) {
  float argument = value;
  if (a.gating == GATING_GELU_TANH) {
    // (1 + tanh(y)) / 2 is sigmoid(2y), and the factor is 2 * sqrt(2 / pi).
    argument = value * 1.59576912f * (value * value * 0.044715f + 1);
  } else if (a.gating == GATING_CLAMPED_SILU) {
    // Comparisons, since fmin would drop a NaN.
    value = value > a.limit ? a.limit : value;
    up = (up > a.limit ? a.limit : up < -a.limit ? -a.limit : up) + 1;
    argument = value * a.alpha;
  }
  return value * sigmoid(argument) * up;
}

INLINE float with_bias(const Work* work, int side, int row, float sum) {
  global const float* bias = work->biases[side];
  return bias ? sum + bias[work->group.expert * work->rows + row] : sum;
}

// Finishes and writes a token's sums for one row of each side.
INLINE void finish(ProductShape a, const Work* work, int token, int place, float2 sums) {
  if (token >= work->group.tokens) return;
  const size_t slot = work->group.first + token;
  UNROLL for (int side = 0; side < 2; ++side) {
    const int row = work->first_rows[side] + place;
    if (row >= work->rows || (side && a.paired)) return;
    float sum = with_bias(work, side, row, side ? sums.y : sums.x);
    if (a.paired || work->given_up) {
      sum = gated(
          a, sum,
          a.paired ? with_bias(work, 1, row, sums.y) : work->given_up[slot * a.given_width + row]);
    } else if (work->soft_cap > 0) {
      sum = work->soft_cap * tanh(sum / work->soft_cap);
    }
    global float* out = work->out + slot * work->rows + row;
    *out = a.accumulate ? *out + sum : sum;
  }
}
