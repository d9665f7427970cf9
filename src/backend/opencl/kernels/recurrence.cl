// op::Recur, for the shape that the host gives. In floats, with keys padded to KEY_STRIDE:
//
//     a state's page   S[VALUE_HEADS][KEY_STRIDE][VALUE_SIZE] | history[TAPS - 1][CHANNELS]
//     a mixed row      q[KEY_HEADS][KEY_STRIDE] | k, the same | v[VALUE_HEADS][VALUE_SIZE]

#include "common.cl"
#include "step.cl"

#define VALUES (VALUE_HEADS * VALUE_SIZE)
#define CHANNELS (2 * KEY_HEADS * KEY_SIZE + VALUES)
#define FIRST_VALUE (2 * KEY_HEADS * KEY_STRIDE)
#define MIXED_WIDTH (FIRST_VALUE + VALUES)
#define HISTORY (VALUES * KEY_STRIDE)

#define STATE_PARAMETERS                                                                      \
  global const Sequence *sequences, global const int *tables, global uchar *pool, int layers, \
      int layer

// One sequence's states in this layer.
typedef struct {
  Sequence sequence;
  global const int* tables;
  global uchar* pool;
  int layers;
  int layer;
} States;
#define STATES_OF(index) ((States){sequences[index], tables, pool, layers, layer})

INLINE global float* state_at(States s, int table) {
  return (global float*)(s.pool + page_offset(s.tables[table + s.layer]));
}

// Null for a state of zeros.
INLINE global float* first_state(States s) {
  return s.sequence.state < 0 ? 0 : state_at(s, s.sequence.state);
}

INLINE int save_table(States s, int save) { return s.sequence.saves + save * (1 + s.layers); }
INLINE int saved_rows(States s, int save) { return s.tables[save_table(s, save)]; }
INLINE global float* saved_state(States s, int save) {
  return state_at(s, save_table(s, save) + 1);
}

// `row` counts from the sequence's first. Those before it are in the history.
INLINE float input_at(States s, global const float* qkv, int row, int channel) {
  if (row >= 0) return qkv[(size_t)(s.sequence.first_row + row) * CHANNELS + channel];
  global const float* state = first_state(s);
  return state ? state[HISTORY + (TAPS - 1 + row) * CHANNELS + channel] : 0;
}

// A work-group convolves one head of one row. It scales q and k to their lengths, and for v works
// out how much of S the token keeps, and how much of its correction it adds.
KERNEL void convolve(STATE_PARAMETERS, global const int* row_sequences, global const float* qkv,
                     global const float* convolution, global const float* decay,
                     global const float* strength, global const float* decay_rates,
                     global const float* decay_bias, global float* mixed, global float2* gates) {
  local float space[MOST_ITEMS + 16];
  const int row = GROUP(0);
  const States s = STATES_OF(row_sequences[row]);
  const int value_head = GROUP(1) - 2 * KEY_HEADS;
  const int size = value_head >= 0 ? VALUE_SIZE : KEY_SIZE;
  const int keys_before = min(GROUP(1), 2 * KEY_HEADS);
  const int values_before = max(value_head, 0) * VALUE_SIZE;
  global float* out = mixed + (size_t)row * MIXED_WIDTH + keys_before * KEY_STRIDE + values_before;

  float squares = 0;
  for (int i = ITEM; i < size; i += ITEMS) {
    const int channel = keys_before * KEY_SIZE + values_before + i;
    float sum = 0;
    for (int tap = 0; tap < TAPS; ++tap) {
      sum += convolution[channel * TAPS + tap] *
             input_at(s, qkv, row - s.sequence.first_row + tap + 1 - TAPS, channel);
    }
    out[i] = sum *= sigmoid(sum);
    squares += sum * sum;
  }
  squares = group_sum(space, squares);
  if (value_head < 0) {
    const float length = GROUP(1) < KEY_HEADS ? 1 / sqrt((float)KEY_SIZE) : 1;
    for (int i = ITEM; i < size; i += ITEMS) out[i] *= length / sqrt(squares + 1e-6f);
  } else if (ITEM == 0) {
    const size_t at = (size_t)row * VALUE_HEADS + value_head;
    const float x = decay[at] + decay_bias[value_head];
    const float softplus = x > 20 ? x : log1p(exp(x));
    gates[at] = (float2)(exp(decay_rates[value_head] * softplus), sigmoid(strength[at]));
  }
}

#define RULE_COLUMNS 16
#define RULE_PARTS 4
#define PART_KEYS (KEY_STRIDE / RULE_PARTS)

// The delta rule, token by token. A work-group keeps 16 columns of one head's S in registers, each
// in RULE_PARTS work-items. The result follows from sums over the old S, so a token needs one
// barrier. It takes the place of v.
#if LANES > 1
__attribute__((intel_reqd_sub_group_size(LANES)))  // At a greater width the columns would not fit.
#endif
__attribute__((reqd_work_group_size(RULE_COLUMNS * RULE_PARTS, 1, 1))) kernel void rule(
    STATE_PARAMETERS, int tiled_heads, global float* mixed, global const float2* gates) {
  local float4 parts[2][RULE_PARTS][RULE_COLUMNS];
  const States s = STATES_OF(GROUP(0));
  const int column = ITEM % RULE_COLUMNS;
  const int part = ITEM / RULE_COLUMNS;
  const int value = GROUP(1) * RULE_COLUMNS + column;
  const int head = GROUP(1) * RULE_COLUMNS / VALUE_SIZE;
  const int key_head = tiled_heads ? head % KEY_HEADS : head / (VALUE_HEADS / KEY_HEADS);
  const int in_state = (head * KEY_STRIDE + part * PART_KEYS) * VALUE_SIZE + value % VALUE_SIZE;
#define EACH_KEY                        \
  UNROLL for (int i = 0; i < PART_KEYS; \
              ++i) if (KEY_SIZE == KEY_STRIDE || part * PART_KEYS + i < KEY_SIZE)

  float own[PART_KEYS];
  global const float* start = first_state(s);
  EACH_KEY own[i] = start ? start[in_state + i * VALUE_SIZE] : 0;
  for (int done = 0, save = 0; done < s.sequence.rows; ++done) {
    const size_t row = s.sequence.first_row + done;
    global const float* q = mixed + row * MIXED_WIDTH + key_head * KEY_STRIDE + part * PART_KEYS;
    global const float* k = q + KEY_HEADS * KEY_STRIDE;
    global float* v = mixed + row * MIXED_WIDTH + FIRST_VALUE + value;
    float3 sums = 0;
    EACH_KEY sums += (float3)(own[i] * k[i], own[i] * q[i], k[i] * q[i]);
    parts[done % 2][part][column] = (float4)(sums, part == 0 ? *v : 0);
    LOCAL_BARRIER();
    float4 all = 0;
    UNROLL for (int i = 0; i < RULE_PARTS; ++i) all += parts[done % 2][i][column];
    const float2 gate = gates[row * VALUE_HEADS + head];
    const float change = (all.w - gate.x * all.x) * gate.y;
    if (part == 0) *v = gate.x * all.y + change * all.z;
    EACH_KEY own[i] = own[i] * gate.x + k[i] * change;
    for (; save < s.sequence.save_count && saved_rows(s, save) == done + 1; ++save) {
      global float* saved = saved_state(s, save) + in_state;
      EACH_KEY saved[i * VALUE_SIZE] = own[i];
    }
  }
}

// A work-item has one channel. The save that overwrites the state goes last, and in it rows only
// move towards the front.
KERNEL void save_history(STATE_PARAMETERS, global const float* qkv) {
  const States s = STATES_OF(GROUP(1));
  const int channel = get_global_id(0);
  if (channel >= CHANNELS) return;
  for (int overwriting = 0; overwriting < 2; ++overwriting) {
    for (int save = 0; save < s.sequence.save_count; ++save) {
      global float* page = saved_state(s, save);
      if ((page == first_state(s)) != overwriting) continue;
      for (int i = 0; i < TAPS - 1; ++i) {
        page[HISTORY + i * CHANNELS + channel] =
            input_at(s, qkv, saved_rows(s, save) - (TAPS - 1) + i, channel);
      }
    }
  }
}

// out = norm(result) * silu(gate), for one head of one row.
KERNEL void finish(global const float* mixed, global const float* gate, global const float* norm,
                   float epsilon, global float* out) {
  local float space[MOST_ITEMS + 16];
  global const float* result =
      mixed + (size_t)GROUP(0) * MIXED_WIDTH + FIRST_VALUE + GROUP(1) * VALUE_SIZE;
  const float factor = inverse_rms(space, result, VALUE_SIZE, epsilon);
  const size_t at = (size_t)GROUP(0) * VALUES + GROUP(1) * VALUE_SIZE;
  for (int i = ITEM; i < VALUE_SIZE; i += ITEMS) {
    const float normal = norm ? result[i] * factor * norm[i] : result[i];
    out[at + i] = normal * gate[at + i] * sigmoid(gate[at + i]);
  }
}
