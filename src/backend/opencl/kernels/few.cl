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

typedef ByteRun Input;
typedef ByteWeights Decoded;
#define decode bytes_of

#else

typedef struct {
  float16 halves[2];
} Input;
typedef Input Decoded;

INLINE Decoded decode(Run run) { return (Decoded){{half_of(&run, 0), half_of(&run, 1)}}; }

INLINE float run_dot(Decoded w, const Input* x) {
  const float8 eight = w.halves[0].lo * x->halves[0].lo + w.halves[0].hi * x->halves[0].hi +
                       w.halves[1].lo * x->halves[1].lo + w.halves[1].hi * x->halves[1].hi;
  const float4 four = eight.lo + eight.hi;
  return (four.x + four.y) + (four.z + four.w);
}

#endif

kernel void few(PRODUCT_PARAMETERS, global const Input* in) {
  local float2 sums[FEW_TOKENS][STRIP_ROWS][MOST_ITEMS / STRIP_ROWS];
  const Work work = FIND_WORK(STRIP_ROWS, GROUP(0), GROUP(1));
  const int tokens = work.group.tokens;
  const int runs = tokens > 0 ? a.pieces * ROW_RUNS : 0;
  const int row = ITEM / ROW_RUNS % STRIP_ROWS;
  const int first_run = ITEM / PIECE_RUNS * ROW_RUNS + ITEM % ROW_RUNS;
  const int row_items = ITEMS / STRIP_ROWS;
  in += (size_t)work.group.first * runs;

  float2 own[FEW_TOKENS] = {0};
  for (int run = first_run; run < runs; run += row_items) {
    const Decoded first = decode(run_of(a, &work, 0, row, run));
    const Decoded second = decode(run_of(a, &work, 1, row, run));
    UNROLL for (int token = 0; token < FEW_TOKENS; ++token) {
      if (token >= tokens) break;
      const Input x = in[token * runs + run];
      own[token] += (float2)(run_dot(first, &x), run_dot(second, &x));
    }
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
