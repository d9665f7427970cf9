#pragma once

#include <cstdint>
#include <string>

#include "base/stopwatch.h"

namespace weft::cli {

struct TokenCounts {
  int64_t prompt = 0;
  int64_t cached = 0;
  int64_t completion = 0;
  int64_t drafted = 0;
  int64_t accepted = 0;
};

// What `generate` says on stderr: a line that overwrites itself on a terminal, lines of the log at
// growing intervals elsewhere, and a summary.
class BatchProgress {
 public:
  // 0 for an input of unknown size.
  explicit BatchProgress(uint64_t input_bytes) : input_bytes_(input_bytes) {}

  void count_new_tokens(int64_t tokens) { new_tokens_ += tokens; }
  void count_answer(uint64_t line_bytes, const TokenCounts& tokens);
  void count_failure(uint64_t line_bytes);
  bool has_failures() const { return failed_ > 0; }

  // Call it often: it prints only when it is time.
  void show();
  void show_summary() const;

 private:
  std::string lines_done() const;

  Stopwatch stopwatch_;
  double next_show_ = 0;
  uint64_t input_bytes_;
  uint64_t bytes_done_ = 0;
  int64_t answered_ = 0;
  int64_t failed_ = 0;
  int64_t new_tokens_ = 0;  // Of unfinished lines too.
  TokenCounts totals_;
};

}  // namespace weft::cli
