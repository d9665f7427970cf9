#pragma once

#include <cstdint>

// What the host and the sampling kernels pass each other.
namespace weft::gpu {

// The most that SampleRow::logprobs may be.
inline constexpr int kMaxLikeliest = 1024;

struct EditView {
  int token;
  float repetition;
  float bias;
};

struct RankedToken {
  int id;
  float logit;
};

// A token's log probability is logit - largest - ln(total). The host works it out, in f64.
struct Choice {
  RankedToken token;
  float largest;
  float total;
};

// SampleRow as kernels see it. All that varies in size is behind pointers, which may differ from
// one replay of a graph to the next.
struct SampleView {
  const EditView* edits;
  const uint32_t* allowed;  // Null allows all.
  float* edited;            // Room for the logits after edits and mask. Null if there are none.
  Choice* choice;           // In pinned memory, as is `likeliest`: nothing is copied back.
  RankedToken* likeliest;
  int edit_count;
  float temperature;  // 0 takes the likeliest.
  int top_k;          // 0 keeps all.
  float top_p;
  float min_p;
  uint32_t draw;  // In units of 2^-32.
  int forced;
  int logprobs;  // At most the vocabulary.
};

}  // namespace weft::gpu
