// op::Sample, with a work-group for a row and no sorting. Top-k, min-p and top-p each raise a floor
// among the tokens' keys, and the tokens from there up share out the draw in order of id. Weights
// are integers, so no result depends on the order of a sum. A greedy row is read once, and one with
// every filter about fifteen times, from the cache.

#include "common.cl"

// These four are in gpu/sampling/views.h.
typedef struct {
  int token;
  float repetition;
  float bias;
} Edit;

typedef struct {
  int id;
  float logit;
} RankedToken;

typedef struct {
  RankedToken token;
  float largest;
  float total;
} Choice;

typedef struct {
  global const Edit* edits;
  global const uint* allowed;
  global float* edited;
  global Choice* choice;
  global RankedToken* likeliest;
  int edit_count;
  float temperature;
  int top_k;
  float top_p;
  float min_p;
  uint draw;
  int forced;
  int logprobs;
} Sample;

#define NO_TOKEN (-1)
#define MOST_LIKELIEST 1024
#define BIN_BITS 10
#define BINS (1 << BIN_BITS)
// The likeliest token's weight, and how many temperatures under it a weight rounds to 0.
#define UNIT 0x1p40f
#define WEIGHTLESS_DEPTH 29

// Orders tokens: the larger logit first, and of equal ones the lower id. NaN counts as infinity.
typedef ulong Key;

INLINE Key key_of(float logit, int id) {
  const uint bits = as_uint(logit == 0 ? 0.0f : isnan(logit) ? INFINITY : logit);
  return upsample(bits >> 31 ? ~bits : bits | 0x80000000u, ~(uint)id);
}

INLINE int id_of(Key key) { return ~(uint)key; }

INLINE float logit_of(Key key) {
  const uint ordered = key >> 32;
  return as_float(ordered >> 31 ? ordered & 0x7fffffff : ~ordered);
}

typedef struct {
  ulong sums[MOST_ITEMS + 16];
  uint low[BINS];  // A bin is two words, since 64-bit atomics are optional.
  uint high[BINS];
  Key list[MOST_LIKELIEST];
  int listed;
} Space;

DEFINE_REDUCTION(largest_key, Key, max)
DEFINE_REDUCTION(least_key, Key, min)
DEFINE_REDUCTION(total_weight, ulong, PLUS)

typedef struct {
  global const float* logits;
  int count;
  Key best;
  Key floor;
  float scale;  // log2(e) / temperature. At 0, every token weighs the same.
} Row;

INLINE Row row_of(local Space* space, global const float* logits, int count) {
  Key best = 0;
  for (int id = ITEM; id < count; id += ITEMS) best = max(best, key_of(logits[id], id));
  return (Row){logits, count, largest_key(space->sums, best), 0, 0};
}

INLINE ulong weight_of(Row row, int id) {
  const float logit = row.logits[id];
  if (key_of(logit, id) < row.floor) return 0;
  if (row.scale == 0) return 1;
  return convert_ulong(rint(exp2((logit - logit_of(row.best)) * row.scale) * UNIT));
}

INLINE ulong mass_of(local Space* space, Row row) {
  ulong mass = 0;
  for (int id = ITEM; id < row.count; id += ITEMS) mass += weight_of(row, id);
  return total_weight(space->sums, mass);
}

// Where the running sum of the bins, or of the tokens' weights, reaches *goal, which becomes what
// was left of it there. The last one, if it never does.
INLINE int find_crossing(local Space* space, Row row, bool of_bins, ulong* goal) {
  int first = 0;
  for (int count = of_bins ? BINS : row.count; count > 1;) {
    const int each = ceil_div(count, ITEMS);
    ulong own = 0;
    LOCAL_BARRIER();
    for (int i = first + ITEM * each; i < first + min(count, (ITEM + 1) * each); ++i) {
      own += of_bins ? upsample(space->high[i], space->low[i]) : weight_of(row, i);
    }
    space->sums[ITEM] = own;
    LOCAL_BARRIER();
    for (int item = 0; count > each && space->sums[item] < *goal; ++item) {
      *goal -= space->sums[item];
      first += each;
      count -= each;
    }
    count = min(count, each);
  }
  LOCAL_BARRIER();
  return first;
}

// The key of the token with which the likeliest reach the goal, or else the last above the floor.
// Each round keeps one of BINS equal ranges of keys.
INLINE Key find_cut(local Space* space, Row row, ulong goal) {
  Key top = row.best;
  Key bottom = row.floor;
  while (top > bottom) {
    Key own_top = 0;
    Key own_bottom = ULONG_MAX;
    for (int id = ITEM; id < row.count; id += ITEMS) {
      const Key key = key_of(row.logits[id], id);
      if (key > top || key < bottom) continue;
      own_top = max(own_top, key);
      own_bottom = min(own_bottom, key);
    }
    for (int bin = ITEM; bin < BINS; bin += ITEMS) space->low[bin] = space->high[bin] = 0;
    top = largest_key(space->sums, own_top);
    bottom = least_key(space->sums, own_bottom);

    const int shift = max(64 - (int)clz(top - bottom) - BIN_BITS, 0);
    for (int id = ITEM; id < (top > bottom ? row.count : 0); id += ITEMS) {
      const Key key = key_of(row.logits[id], id);
      if (key > top || key < bottom) continue;
      const int bin = (top - key) >> shift;
      const ulong weight = weight_of(row, id);
      const ulong sum = weight + atomic_add(&space->low[bin], (uint)weight);
      if (sum >> 32) atomic_add(&space->high[bin], (uint)(sum >> 32));
    }
    const Key bin = find_crossing(space, row, true, &goal);
    top -= min(bin, (top - bottom) >> shift) << shift;
    if ((top - bottom) >> shift) bottom = top - (((Key)1 << shift) - 1);
  }
  return top;
}

// Below it, tokens weigh less than this share of the likeliest.
INLINE Key floor_for(Row row, float temperature, float log_share) {
  return key_of(fmax(temperature * log_share + logit_of(row.best), -FLT_MAX), -1);
}

INLINE int pick(local Space* space, Row row, Sample sample) {
  if (!isfinite(logit_of(row.best))) return NO_TOKEN;
  if (sample.temperature == 0) return id_of(row.best);
  row.floor = floor_for(row, sample.temperature, -WEIGHTLESS_DEPTH);
  if (sample.top_k > 0) row.floor = find_cut(space, row, sample.top_k);
  row.scale = LOG2_E / sample.temperature;
  if (sample.top_p < 1) {
    const float goal = fmax(sample.top_p * mass_of(space, row), 1);
    row.floor = find_cut(space, row, convert_ulong(goal));
  }
  if (sample.min_p > 0) {
    row.floor = max(row.floor, floor_for(row, sample.temperature, log(sample.min_p)));
  }
  ulong goal = mul_hi(mass_of(space, row), upsample(sample.draw, 0u)) + 1;
  return find_crossing(space, row, false, &goal);
}

INLINE void write_likeliest(local Space* space, Row row, Sample sample) {
  if (ITEM == 0) space->listed = 0;
  const Key cut = find_cut(space, row, sample.logprobs);
  for (int id = ITEM; id < row.count; id += ITEMS) {
    const Key key = key_of(row.logits[id], id);
    if (key >= cut) space->list[atomic_inc(&space->listed)] = key;
  }
  LOCAL_BARRIER();
  for (int i = ITEM; i < sample.logprobs; i += ITEMS) {
    const Key key = space->list[i];
    int rank = 0;
    for (int other = 0; other < sample.logprobs; ++other) rank += space->list[other] > key;
    sample.likeliest[rank] = (RankedToken){id_of(key), logit_of(key)};
  }
}

INLINE bool is_allowed(Sample sample, int id) {
  return !sample.allowed || (sample.allowed[id / 32] >> id % 32 & 1);
}

// A work-group applies the edits and the mask to `stretch` of a row's logits.
KERNEL void edit(global const float* logits, global const void* samples, int vocabulary,
                 int stretch) {
  const Sample sample = ((global const Sample*)samples)[GROUP(0)];
  if (!sample.edited) return;
  logits += (size_t)GROUP(0) * vocabulary;
  const int first = GROUP(1) * stretch;
  const int end = min(first + stretch, vocabulary);
  for (int id = first + ITEM; id < end; id += ITEMS) {
    sample.edited[id] = is_allowed(sample, id) ? logits[id] : -INFINITY;
  }
  FULL_BARRIER();
  for (int i = ITEM; i < sample.edit_count; i += ITEMS) {
    const Edit edit = sample.edits[i];
    if (edit.token < first || edit.token >= end || !is_allowed(sample, edit.token)) continue;
    const float logit = logits[edit.token];
    sample.edited[edit.token] =
        (logit > 0 ? logit / edit.repetition : logit * edit.repetition) + edit.bias;
  }
}

KERNEL void choose(global const float* logits, global const void* samples, int vocabulary,
                   global int* chosen) {
  local Space space;
  const Sample sample = ((global const Sample*)samples)[GROUP(0)];
  logits += (size_t)GROUP(0) * vocabulary;
  Choice choice = {{sample.forced, 0}, 0, 0};
  if (sample.forced < 0) {
    const Row row = row_of(&space, sample.edited ? sample.edited : logits, vocabulary);
    choice.token.id = pick(&space, row, sample);
  }
  if (choice.token.id != NO_TOKEN && sample.logprobs >= 0) {
    Row row = row_of(&space, logits, vocabulary);
    choice.token.logit = logits[choice.token.id];
    choice.largest = logit_of(row.best);
    if (isfinite(choice.largest)) {
      if (sample.logprobs > 0) write_likeliest(&space, row, sample);
      row.scale = LOG2_E;
      choice.total = mass_of(&space, row) / UNIT;
    } else {
      choice.token.id = NO_TOKEN;
    }
  }
  if (ITEM == 0) {
    chosen[GROUP(0)] = choice.token.id;
    *sample.choice = choice;
  }
}
