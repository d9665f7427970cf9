// op::RotateAndStore. A work-group has one head of one row: of q, or else of both k and v.

#include "common.cl"
#include "halves.cl"
#include "step.cl"

#include "pages.cl"

// StoreShape in attention.cpp.
typedef struct {
  int layers;
  int layer;
  int heads;
  int kv_heads;
  int pairs;
  int growth_period;
  float growth_beta;
  float q_epsilon;
  float k_epsilon;
  float v_epsilon;
} StoreShape;

DEFINE_REDUCTION(group_largest, uint, max)

INLINE void normalise(local float* to, local float* space, global const float* from,
                      global const float* weight, float epsilon) {
  const float factor = inverse_rms(space, from, HEAD, epsilon);
  for (int i = ITEM; i < HEAD; i += ITEMS) to[i] = weight ? from[i] * factor * weight[i] : from[i];
}

// An infinite value times a masked weight of 0 would reach other queries. NaN stays NaN.
INLINE float saturated(float x) {
  const float largest = BF16 ? 0x1.fep127f : 65504.0f;
  return x > largest ? largest : x < -largest ? -largest : x;
}

INLINE void write_head(global Cached* head, int token, bool is_value, local const float* x,
                       local uint* space) {
#if CACHE_BYTES == 1
  uint magnitude = 0;
  for (int i = ITEM; i < HEAD; i += ITEMS) magnitude = max(magnitude, magnitude_bits(x[i]));
  const float largest = as_float(group_largest(space, magnitude));
  const float factor = largest > 1e-30f ? 127 / largest : 0;
  if (ITEM == 0) ((global float*)(head + SCALES))[is_value * PAGE_TOKENS + token] = largest / 127;
#endif
  for (int i = ITEM; i < HEAD; i += ITEMS) {
    global Cached* to = head + (is_value ? value_index(token, i) : key_index(token, i));
#if CACHE_BYTES == 1
    *to = rint(fmax(x[i] * factor, -127));
#elif CACHE_BYTES == 2
    *to = to_pair((float2)(saturated(x[i]), 0));
#else
    *to = x[i];
#endif
  }
}

KERNEL void store(StoreShape a, global const Sequence* sequences, global const int* tables,
                  global const int* positions, global const int* row_sequences, global uchar* pool,
                  global float* q, global float* k, global const float* v,
                  global const float* q_norm, global const float* k_norm,
                  global const float* v_norm, global const float* rotary_table) {
  local float space[MOST_ITEMS + 16];
  local float normal[HEAD];
  local float rotated[HEAD];
  local float values[HEAD];
  const int row = GROUP(0);
  const int position = positions[row];
  const int kv_head = GROUP(1) - a.heads;
  const bool is_query = kv_head < 0;
  const size_t at =
      (size_t)(is_query ? row * a.heads + GROUP(1) : row * a.kv_heads + kv_head) * HEAD;
  global float* own = (is_query ? q : k) + at;
  normalise(normal, space, own, is_query ? q_norm : k_norm, is_query ? a.q_epsilon : a.k_epsilon);
  normalise(values, space, v && !is_query ? v + at : own, v_norm, a.v_epsilon);
  FULL_BARRIER();

  float growth = 1;
  if (is_query && a.growth_period > 0) {
    growth += a.growth_beta * log(1.0f + position / a.growth_period);
  }
  global const float* cosines = rotary_table + (size_t)2 * row * a.pairs;
  global const float* sines = cosines + a.pairs;
  for (int i = ITEM; i < HEAD; i += ITEMS) {
    float x = normal[i];
    if (i < a.pairs) {
      x = x * cosines[i] - normal[i + a.pairs] * sines[i];
    } else if (i < 2 * a.pairs) {
      x = x * cosines[i - a.pairs] + normal[i - a.pairs] * sines[i - a.pairs];
    }
    own[i] = rotated[i] = x * growth;
  }
  if (is_query) return;

  const Heads heads = {pool, tables + sequences[row_sequences[row]].pages + a.layer, a.layers,
                       a.kv_heads, kv_head};
  global Cached* head = head_at(heads, position);
  write_head(head, position % PAGE_TOKENS, false, rotated, (local uint*)space);
  write_head(head, position % PAGE_TOKENS, true, values, (local uint*)space);
}
