// Merges the splits of attention in a fixed order. The launch is that of `attend`, and a tile's
// work-groups share its queries.

#include "common.cl"
#include "step.cl"

#include "attention_work.cl"

KERNEL void merge(AttendShape a, global const Sequence* sequences, global const float* sinks,
                  global const float* gate, global float* out, global const float* partials) {
  const Work work = find_work(a, sequences);
  if (work.queries == 0 || work.splits == 1) return;
  const int size = a.head_size;
  for (int i = 8 * (work.split * ITEMS + ITEM); i < work.queries * size;
       i += 8 * work.splits * ITEMS) {
    const int query = i / size;
    float exponent = NO_EXPONENT;
    for (int split = 0; split < work.splits; ++split) {
      exponent = fmax(exponent, partials[partial_of(a, work, split, query) + size]);
    }
    float8 sums = 0;
    float total = 0;
    for (int split = 0; split < work.splits; ++split) {
      global const float* partial = partials + partial_of(a, work, split, query);
      const float factor = exp2(partial[size] - exponent);
      sums += factor * vload8(0, partial + i % size);
      total += factor * partial[size + 1];
    }
    write_result(out, gate, offset_of(a, work, query) + i % size,
                 sums * final_factor(sinks, head_of(a, work, query), exponent, total));
  }
}
