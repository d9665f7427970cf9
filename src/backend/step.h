#pragma once

#include <cstdint>
#include <span>

#include "cache/page.h"
#include "weft/types.h"

// What goes into a step and what comes out. All of it is host memory.
namespace weft {

// Where recurrent layers write their state as it stands after some rows of a sequence.
struct StateSave {
  int rows = 0;                   // At least 1.
  std::span<const PageId> pages;  // By layer.
};

// Consecutive tokens of one sequence: a prefill chunk, or a decode token with its drafts.
struct StepSequence {
  int first_row = 0;
  int rows = 0;
  int first_position = 0;
  // The block tables of all layers, up to the last row: pages[block * layers + layer].
  std::span<const PageId> pages;
  // By layer, the recurrent state before the first row. It is empty, meaning zeros, at position 0.
  std::span<const PageId> state;
  // In order of rows, the last being after all of them. One of them may overwrite `state`, but none
  // a page that another sequence of the step names, unless both are padding, whose results may be
  // anything.
  std::span<const StateSave> saves;
};

// In place of a token: whatever the previous step chose for that output row. With it, the host
// can queue a step before the one ahead of it has finished. kNoToken counts as token 0.
constexpr TokenId previous_output(int output_row) { return -1 - output_row; }

// One flat, ragged batch.
struct StepInput {
  int layers = 0;
  std::span<const TokenId> tokens;          // One a row.
  std::span<const StepSequence> sequences;  // In row order, covering all rows.
  std::span<const int> output_rows;         // Ascending: the rows whose logits are needed.
  int block_tokens = kPageTokens;           // A multiple of kPageTokens.
  // If not 0, a back end may record the step under this key, and replay it for later ones. Steps
  // with one key run the same operations, with the same arguments but for Sample's rows, on as many
  // sequences and outputs. All their sequences have the same number of rows.
  uint64_t graph = 0;
  // Only for a back end that compiles kernels: it does that, and runs none. No page is needed.
  bool is_rehearsal = false;
};

// logit = (logit > 0 ? logit / repetition : logit * repetition) + bias. This is how penalties and
// logit biases reach a back end.
struct LogitEdit {
  TokenId token = 0;
  float repetition = 1;
  float bias = 0;
};

// How to choose one row's token. The order is edits, mask, temperature, top-k, top-p, min-p.
struct SampleRow {
  float temperature = 0;  // 0 takes the likeliest.
  int top_k = 0;          // 0 keeps all.
  float top_p = 1;
  float min_p = 0;
  // The draw is a function of these two alone, so it does not depend on the batch.
  uint64_t seed = 0;
  int position = 0;
  std::span<const LogitEdit> edits;   // At most one a token.
  std::span<const uint32_t> allowed;  // A bit a token; empty allows all.
  TokenId forced = -1;                // If not negative, the choice. For scoring given text.
  int logprobs = -1;  // If not negative, report the choice's and this many of the likeliest.
};

// The id when no token can be chosen: the logits are not numbers, or all are ruled out.
inline constexpr TokenId kNoToken = -1;

// The number in [0, 1) behind a draw. Every back end must use the same.
constexpr double uniform_draw(uint64_t seed, int position) {
  const auto mix = [](uint64_t x) {  // SplitMix64's finaliser
    x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9;
    x = (x ^ x >> 27) * 0x94d049bb133111eb;
    return x ^ x >> 31;
  };
  const uint64_t bits = mix(mix(seed) + (uint64_t{1} + position) * 0x9e3779b97f4a7c15);
  return static_cast<double>(bits >> 11) * 0x1p-53;
}

}  // namespace weft
