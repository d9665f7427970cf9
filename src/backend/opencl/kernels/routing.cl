// The bookkeeping around the experts' products, for EXPERTS of them. The arguments are those of
// Routing in gpu/matrix/routing.h.

#include "common.cl"

#include "group.cl"

// A work-group has a row, and each expert counts those ahead of it. A NaN ranks as infinity, so it
// is chosen and spoils the weights.
KERNEL void choose(global const float* all_logits, global const float* expert_scales, int chosen,
                   int renormalize, global Group* choices, global float* weights) {
  local float logits[EXPERTS];
  local float powers[EXPERTS];
  local int by_rank[EXPERTS];
  for (int expert = ITEM; expert < EXPERTS; expert += ITEMS) {
    const float logit = all_logits[(size_t)GROUP(0) * EXPERTS + expert];
    logits[expert] = isnan(logit) ? INFINITY : logit;
  }
  LOCAL_BARRIER();
  for (int expert = ITEM; expert < EXPERTS; expert += ITEMS) {
    const float own = logits[expert];
    float largest = own;
    int rank = 0;
    for (int other = 0; other < EXPERTS; ++other) {
      largest = fmax(largest, logits[other]);
      rank += logits[other] > own || (logits[other] == own && other < expert);
    }
    by_rank[rank] = expert;
    powers[rank] = exp(own - largest);
  }
  LOCAL_BARRIER();
  for (int rank = ITEM; rank < chosen; rank += ITEMS) {
    float total = 0;
    for (int i = 0; i < (renormalize ? chosen : EXPERTS); ++i) total += powers[i];
    const int choice = GROUP(0) * chosen + rank;
    const int expert = by_rank[rank];
    choices[choice] = (Group){expert, choice, 1};
    weights[choice] = powers[rank] / total * (expert_scales ? expert_scales[expert] : 1);
  }
}

// One work-group. The order of an expert's tokens varies from run to run, which changes no result.
KERNEL void gather(global const Group* choices, int choice_count, global int* slots,
                   global Group* groups, int group_count, int group_tokens) {
  local int counts[EXPERTS];
  local int next_slots[EXPERTS];
  for (int expert = ITEM; expert < EXPERTS; expert += ITEMS) counts[expert] = 0;
  for (int group = ITEM; group < group_count; group += ITEMS) groups[group] = (Group){0, 0, 0};
  FULL_BARRIER();
  for (int i = ITEM; i < choice_count; i += ITEMS) atomic_inc(&counts[choices[i].expert]);
  LOCAL_BARRIER();
  for (int expert = ITEM; expert < EXPERTS; expert += ITEMS) {
    int slot = 0;
    int group = 0;
    for (int before = 0; before < expert; ++before) {
      slot += (counts[before] + 7) & -8;
      group += ceil_div(counts[before], group_tokens);
    }
    next_slots[expert] = slot;
    for (int done = 0; done < counts[expert]; done += group_tokens) {
      groups[group++] = (Group){expert, slot + done, min(group_tokens, counts[expert] - done)};
    }
  }
  LOCAL_BARRIER();
  for (int i = ITEM; i < choice_count; i += ITEMS) {
    slots[i] = atomic_inc(&next_slots[choices[i].expert]);
  }
}

KERNEL void mix_results(global const float* weights, global const int* slots, int chosen,
                        global const float* results, int width, int accumulate, global float* out) {
  const int column = get_global_id(0);
  if (column >= width) return;
  float sum = 0;
  for (int choice = GROUP(1) * chosen; choice < (GROUP(1) + 1) * chosen; ++choice) {
    sum += weights[choice] * results[(size_t)(slots ? slots[choice] : choice) * width + column];
  }
  out += (size_t)GROUP(1) * width + column;
  *out = accumulate ? *out + sum : sum;
}
