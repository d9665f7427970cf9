// Divides attention among work-groups, as Division in gpu/attention/kernels.h describes. It happens
// on the device, since a recorded launch cannot depend on the lengths of contexts.

// AttendShape in attention.cpp.
typedef struct {
  int sequence_count;
  int layers;
  int layer;
  int kv_heads;
  int group;
  int head_size;
  int window;
  int fewest_queries;
  int most_queries;
  int tile_queries;
  int split_keys;
  int spread;
  int items;
  float scale;
  float soft_cap;
} AttendShape;

#define MOST_SPLITS 64
// The exponent of a query that has seen no key. Being finite, it can be subtracted from itself.
#define NO_EXPONENT (-1e30f)

// One tile of a sequence's queries for one KV head, and some of the keys that it sees.
typedef struct {
  Sequence sequence;
  int kv_head;
  int first_query;
  int queries;  // 0 if there is no such item.
  int first_key;
  int end_key;
  int split;
  int splits;
} Work;

INLINE int position_of(AttendShape a, Work work, int query) {
  return work.sequence.first_position + (work.first_query + query) / a.group;
}

INLINE int head_of(AttendShape a, Work work, int query) {
  return work.kv_head * a.group + (work.first_query + query) % a.group;
}

// Where a query starts in q, gate and out.
INLINE size_t offset_of(AttendShape a, Work work, int query) {
  const int row = work.sequence.first_row + (work.first_query + query) / a.group;
  return (size_t)(row * a.group * a.kv_heads + head_of(a, work, query)) * a.head_size;
}

// Where a split leaves a query's sums, their exponent and the total of its weights.
INLINE size_t partial_of(AttendShape a, Work work, int split, int query) {
  const int slot = work.kv_head * a.items + GROUP(0) / a.kv_heads - work.split + split;
  return ((size_t)slot * a.tile_queries + query) * (a.head_size + 4);
}

INLINE int window_start(AttendShape a, int position) {
  return max(0, position + 1 - a.window) / PAGE_TOKENS * PAGE_TOKENS;
}

INLINE int tiles_of(AttendShape a, Sequence sequence) {
  const int queries = sequence.rows * a.group;
  if (queries < a.fewest_queries || queries > a.most_queries) return 0;
  return queries <= a.tile_queries ? 1 : ceil_div(queries, a.tile_queries);
}

INLINE int keys_of(AttendShape a, Sequence sequence) {
  return sequence.first_position + sequence.rows - window_start(a, sequence.first_position);
}

// Tiles get splits in proportion to their keys, rounded down. It is in integers, so that the two
// kernels that ask cannot round differently.
INLINE int keys_for_a_split(AttendShape a, global const Sequence* sequences) {
  if (a.spread == 0) return INT_MAX;
  long keys = 0;
  for (int i = 0; i < a.sequence_count; ++i) {
    keys += (long)tiles_of(a, sequences[i]) * keys_of(a, sequences[i]);
  }
  return clamp((keys + a.spread - 1) / a.spread, (long)a.split_keys, (long)INT_MAX);
}

// A sequence's last tile comes first, as it sees the most keys.
INLINE Work find_work(AttendShape a, global const Sequence* sequences) {
  const int split_keys = keys_for_a_split(a, sequences);
  Work work = {.kv_head = GROUP(0) % a.kv_heads};
  int from_end = -1 - GROUP(0) / a.kv_heads;
  for (int i = 0; i < a.sequence_count && from_end < 0; ++i) {
    work.sequence = sequences[i];
    work.splits = clamp(keys_of(a, work.sequence) / split_keys, 1, MOST_SPLITS);
    from_end += tiles_of(a, work.sequence) * work.splits;
  }
  if (from_end < 0) return work;

  work.first_query = from_end / work.splits * a.tile_queries;
  work.queries = min(a.tile_queries, work.sequence.rows * a.group - work.first_query);
  work.split = work.splits - 1 - from_end % work.splits;
  const int first = window_start(a, position_of(a, work, 0));
  const int end = position_of(a, work, work.queries - 1) + 1;
  const int pages = ceil_div(end - first, PAGE_TOKENS);
  work.first_key = first + pages * work.split / work.splits * PAGE_TOKENS;
  work.end_key = min(end, first + pages * (work.split + 1) / work.splits * PAGE_TOKENS);
  return work;
}

// What a query's sums are multiplied by. If a sink overflows, that is rightly 0.
INLINE float final_factor(global const float* sinks, int head, float exponent, float total) {
  return 1 / (sinks ? total + FAST_EXP2(sinks[head] * LOG2_E - exponent) : total);
}

INLINE void write_result(global float* out, global const float* gate, size_t at, float8 values) {
  if (gate) values /= 1 + FAST_EXP2(-LOG2_E * vload8(0, gate + at));
  vstore8(values, 0, out + at);
}
