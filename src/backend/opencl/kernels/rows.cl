// The operations that only fill, move or mix rows.

#include "common.cl"

KERNEL void rotary_table(global const int* positions, global const float* frequencies, int pairs,
                         float scale, global float* out) {
  out += (size_t)2 * GROUP(0) * pairs;
  for (int pair = ITEM; pair < pairs; pair += ITEMS) {
    // Rounded to f32, as the models were trained.
    const float angle = (float)positions[GROUP(0)] * frequencies[pair];
    out[pair] = scale * cos(angle);
    out[pairs + pair] = scale * sin(angle);
  }
}

// A work-group has a row. After the norm, one work-item reads and writes each float, so `out` may
// be an input.
KERNEL void add(global const float* base, global const float* in, global const float* norm,
                global const float* gate, global float* out, int width, float epsilon,
                float scale) {
  local float space[MOST_ITEMS + 16];
  const size_t row = (size_t)GROUP(0) * width;
  const float factor = inverse_rms(space, in + row, norm ? width : 0, epsilon);
  const float share = gate ? sigmoid(gate[GROUP(0)]) : 1;
  for (int i = ITEM; i < width; i += ITEMS) {
    const float normal = norm ? in[row + i] * factor * norm[i] : in[row + i];
    out[row + i] = (normal * share + (base ? base[row + i] : 0)) * scale;
  }
}

// A work-item has a column. Rows only move up, so none is overwritten before it is read.
KERNEL void keep(global float* rows, global const int* output_rows, int outputs, int width) {
  const size_t column = get_global_id(0);
  if (column >= width) return;
  for (size_t to = 0; to < outputs; ++to) {
    rows[to * width + column] = rows[(size_t)output_rows[to] * width + column];
  }
}
