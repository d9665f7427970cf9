// A run of weights times a run of activations, in integers.

#include "byte_run.cl"

typedef struct {
  uint8 quads;
  float4 scales;  // The steps, and then the minimums.
} ByteWeights;

INLINE ByteWeights bytes_of(Run run) {
  uint quads[8];
  UNROLL for (int quad = 0; quad < 8; ++quad) quads[quad] = as_uint(quad_of(&run, quad));
  return (ByteWeights){vload8(0, quads), (float4)(run.steps, run.mins)};
}

// Where there is no built-in, Intel's compiler makes one dp4a of this.
INLINE int add_dot(int sum, uint weights, uint codes) {
  const char4 w = as_char4(weights);
  const char4 x = as_char4(codes);
#ifdef __opencl_c_integer_dot_product_input_4x8bit
  return sum + dot(w, x);
#else
  return sum + w.x * x.x + w.y * x.y + w.z * x.z + w.w * x.w;
#endif
}

INLINE int half_dot(uint4 w, const ByteRun* x, int side) {
  const uint4 codes = vload4(side, x->quads);
  const int first = add_dot(add_dot(-OFFSET * x->sums[side], w.x, codes.x), w.y, codes.y);
  return add_dot(add_dot(first, w.z, codes.z), w.w, codes.w);
}

INLINE float run_dot(ByteWeights w, const ByteRun* x) {
  const int2 dots = (int2)(half_dot(w.quads.lo, x, 0), half_dot(w.quads.hi, x, 1));
  const bool halves_differ = SCALES == SCALES_SUB || SCALES == SCALES_NIBBLES;
  float sum =
      halves_differ ? w.scales.x * dots.x + w.scales.y * dots.y : w.scales.x * (dots.x + dots.y);
  if (HAS_MIN) {
    sum += halves_differ ? w.scales.z * x->sums[0] + w.scales.w * x->sums[1]
                         : w.scales.z * (x->sums[0] + x->sums[1]);
  }
  return sum * x->scale;
}
