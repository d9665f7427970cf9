#include "batch_progress.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>

#include "base/log.h"
#include "terminal.h"

namespace weft::cli {
namespace {

constexpr double kRedrawSeconds = 0.1;
constexpr double kFirstLogSeconds = 2;
constexpr double kLongestLogGapSeconds = 60;

}  // namespace

void BatchProgress::count_answer(uint64_t line_bytes, const TokenCounts& tokens) {
  ++answered_;
  bytes_done_ += line_bytes;
  totals_.prompt += tokens.prompt;
  totals_.cached += tokens.cached;
  totals_.completion += tokens.completion;
  totals_.drafted += tokens.drafted;
  totals_.accepted += tokens.accepted;
}

void BatchProgress::count_failure(uint64_t line_bytes) {
  ++failed_;
  bytes_done_ += line_bytes;
}

void BatchProgress::show() {
  const double now = stopwatch_.seconds();
  if (now < next_show_) return;
  std::string text = lines_done();
  if (input_bytes_ > 0) {
    text += fmt::format(" ({}%)", std::min<uint64_t>(100, 100 * bytes_done_ / input_bytes_));
  }
  text += fmt::format(", {} tokens at {:.1f}/s", new_tokens_, new_tokens_ / std::max(now, 1e-9));
  if (isatty(STDERR_FILENO)) {
    progress_bar().show_status(text);
    next_show_ = now + kRedrawSeconds;
  } else {
    if (next_show_ > 0) log::info(text);
    next_show_ = now + std::clamp(now, kFirstLogSeconds, kLongestLogGapSeconds);
  }
}

void BatchProgress::show_summary() const {
  const double now = stopwatch_.seconds();
  std::string text = fmt::format("{} in {:.1f} s; read {} tokens ({} cached), wrote {} at {:.1f}/s",
                                 lines_done(), now, totals_.prompt, totals_.cached,
                                 totals_.completion, totals_.completion / std::max(now, 1e-9));
  if (totals_.drafted > 0) {
    text += fmt::format("; accepted {} of {} drafted", totals_.accepted, totals_.drafted);
  }
  progress_bar().erase();
  log::info(text);
}

std::string BatchProgress::lines_done() const {
  std::string text = fmt::format("{} line{} answered", answered_, answered_ == 1 ? "" : "s");
  if (failed_ > 0) text += fmt::format(" and {} failed", failed_);
  return text;
}

}  // namespace weft::cli
