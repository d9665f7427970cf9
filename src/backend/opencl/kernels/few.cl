// Products of up to 8 tokens, bound by memory: in f32, or with DOT in integers. A work-group has a
// strip on each side. A work-item has the same run of every few pieces of both, so that 32
// neighbours read a whole piece.

#include "common.cl"
#include "halves.cl"

#include "weights.cl"

#include "product_work.cl"

#define FEW_TOKENS 8

#if DOT

#include "dot.cl"

// A run is taken in parts, so that its weights fit in registers.
#define PARTS 1
typedef ByteRun Input;
typedef ByteWeights Decoded;
#define decode(run, part) bytes_of(run)

#else

#define PARTS 2
typedef float16 Input;
typedef float16 Decoded;
#define decode(run, part) half_of(&run, part)

INLINE float run_dot(Decoded w, const Input* x) {
  const float4 four =
      w.lo.lo * x->lo.lo + w.lo.hi * x->lo.hi + w.hi.lo * x->hi.lo + w.hi.hi * x->hi.hi;
  return (four.x + four.y) + (four.z + four.w);
}

#endif

INLINE void add_part(float2 sums[FEW_TOKENS], int tokens, Decoded first, Decoded second,
                     global const Input* in, int stride) {
  UNROLL for (int token = 0; token < FEW_TOKENS; ++token) {
    if (token >= tokens) break;
    const Input x = in[token * stride];
    sums[token] += (float2)(run_dot(first, &x), run_dot(second, &x));
  }
}

KERNEL void few(PRODUCT_PARAMETERS, global const Input* in) {
  local float2 sums[FEW_TOKENS][STRIP_ROWS][MOST_ITEMS / STRIP_ROWS];
  const Work work = FIND_WORK(STRIP_ROWS, GROUP(0), GROUP(1));
  const int tokens = work.group.tokens;
  const int runs = tokens > 0 ? a.pieces * ROW_RUNS : 0;
  const int row = ITEM / ROW_RUNS % STRIP_ROWS;
  const int first_run = ITEM / PIECE_RUNS * ROW_RUNS + ITEM % ROW_RUNS;
  const int row_items = ITEMS / STRIP_ROWS;
  in += (size_t)work.group.first * runs * PARTS;

  float2 own[FEW_TOKENS] = {0};
  for (int run = first_run; run < runs; run += row_items) {
    const Run first = run_of(a, &work, 0, row, run);
    const Run second = run_of(a, &work, 1, row, run);
    add_part(own, tokens, decode(first, 0), decode(second, 0), in + run * PARTS, runs * PARTS);
#if PARTS == 2
    add_part(own, tokens, decode(first, 1), decode(second, 1), in + run * PARTS + 1, runs * PARTS);
#endif
  }
  UNROLL for (int token = 0; token < FEW_TOKENS; ++token) {
    if (token < tokens) sums[token][row][first_run] = own[token];
  }
  LOCAL_BARRIER();
  if (ITEM >= tokens * STRIP_ROWS) return;
  float2 sum = 0;
  for (int i = 0; i < row_items; ++i) sum += sums[ITEM / STRIP_ROWS][ITEM % STRIP_ROWS][i];
  finish(a, &work, ITEM / STRIP_ROWS, ITEM % STRIP_ROWS, sum);
}
