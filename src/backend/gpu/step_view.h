#pragma once

#include <cstdint>

// A step as kernels see it. The pointers are into device memory.
namespace weft::gpu {

// StepSequence, with offsets into StepView::tables in place of its spans.
struct SequenceView {
  int first_row;
  int rows;
  int first_position;
  int pages;  // tables[pages + block * layers + layer]
  int state;  // tables[state + layer], or negative for a state of zeros.
  int saves;  // Save i is tables[saves + i * (1 + layers)]: its rows, and a page by layer.
  int save_count;
};

// It is uploaded before the step's first kernel, so kernels may read it before `await_inputs`.
struct StepView {
  const int* tokens;         // By row. Negative ones are previous_output(...).
  const int* positions;      // By row.
  const int* row_sequences;  // By row: its sequence.
  const int* output_rows;
  const SequenceView* sequences;
  const int* tables;
  int rows;
  int outputs;
  int sequence_count;
  int layers;
  int block_tokens;
};

}  // namespace weft::gpu
