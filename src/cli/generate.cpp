#include <algorithm>
#include <deque>
#include <filesystem>
#include <nlohmann/json.hpp>

#include "base/error.h"
#include "base/log.h"
#include "batch_progress.h"
#include "engine/join_outputs.h"
#include "line_files.h"
#include "reply_json.h"
#include "request_json.h"
#include "terminal.h"
#include "text/utf8.h"

namespace weft::cli {
namespace {

// Enough for the scheduler to fill each place that comes free, and to choose by priority.
constexpr int64_t kBatchesSubmitted = 4;
// Finished lines wait for a slow one above them. Past this much, no more are read.
constexpr size_t kMaxWaitingBytes = size_t{16} << 20;

// A line of the input, from when it is read until it is written.
struct BatchLine {
  int64_t number = 0;
  uint64_t file_bytes = 0;
  std::string result;  // The line of output, once it has finished.
};

// What only an unfinished line needs.
struct BatchJob {
  BatchLine* line = nullptr;
  Json id;
  bool with_logprobs = false;
  std::vector<Output> replies;
  int unfinished = 0;
};

// The replies share one prompt, which counts once.
TokenCounts count_tokens(const std::vector<Output>& replies) {
  TokenCounts counts{.prompt = replies[0].prompt_tokens, .cached = replies[0].cached_tokens};
  for (const Output& reply : replies) {
    counts.completion += std::ssize(reply.tokens);
    counts.drafted += reply.drafted_tokens;
    counts.accepted += reply.accepted_tokens;
  }
  return counts;
}

// Feeds the input's lines to the engine, and writes their results in the same order.
class BatchRun {
 public:
  BatchRun(Engine& engine, LineReader& input, LineWriter& output, const SamplingParams& defaults,
           int batch_size)
      : engine_(engine),
        input_(input),
        output_(output),
        defaults_(defaults),
        max_unfinished_(kBatchesSubmitted * batch_size),
        progress_(input.size()) {}

  bool done() const { return input_.ended() && lines_.empty(); }
  const BatchProgress& progress() const { return progress_; }

  // Reads one line or runs one step.
  void advance() {
    const bool has_room = unfinished_ < max_unfinished_ && waiting_bytes_ < kMaxWaitingBytes;
    if (const auto line = has_room ? input_.next(engine_.idle()) : std::nullopt) {
      start(*line);
    } else if (!engine_.idle()) {
      for (Output& part : engine_.step()) receive(std::move(part));
    }
    while (!lines_.empty() && !lines_.front().result.empty()) write_first();
    progress_.show();
  }

  // Writes the lines that have finished, with gaps for those that have not.
  void give_up() {
    const int64_t first_missing = lines_.empty() ? last_read_ + 1 : lines_.front().number;
    while (!lines_.empty()) write_first();
    progress_bar().erase();
    log::warn(fmt::format("interrupted; from line {} on, only finished lines are in the output",
                          first_missing));
  }

 private:
  void start(const LineReader::Line& line) {
    last_read_ = line.number;
    BatchJob job{.line = &lines_.emplace_back(BatchLine{line.number, line.file_bytes})};
    try {
      if (line.is_too_long) fail("it is longer than {} MiB", LineReader::kMaxLineBytes >> 20);
      const Json object = parse_request_line(line.text);
      job.id = request_id(object);
      const Request request = request_from_json(object, defaults_);
      const RequestId id = engine_.submit(request);
      job.with_logprobs = request.sampling.logprobs.has_value();
      job.replies.resize(request.n);
      job.unfinished = request.n;
      unfinished_ += request.n;
      jobs_.emplace(id, job);
    } catch (const Error& error) {
      finish_with_error(job, error.what());
    }
  }

  void receive(Output part) {
    const auto found = jobs_.find(part.id);
    if (found == jobs_.end()) return;  // Another reply of its request failed in this step.
    BatchJob& job = found->second;
    progress_.count_new_tokens(std::ssize(part.tokens));
    Output& reply = job.replies.at(part.index);
    append(reply, std::move(part));
    if (reply.finish == FinishReason::None) return;
    --unfinished_;
    --job.unfinished;
    if (reply.finish == FinishReason::Failed) {
      engine_.cancel(reply.id);
      unfinished_ -= std::exchange(job.unfinished, 0);
      finish_with_error(job, reply.error);
    } else if (job.unfinished == 0) {
      finish_with_replies(job);
    }
    if (job.unfinished == 0) jobs_.erase(found);
  }

  void finish_with_replies(const BatchJob& job) {
    const TokenCounts counts = count_tokens(job.replies);
    Json result = heading(job);
    for (const Output& reply : job.replies) {
      result["choices"].push_back(reply_to_json(reply, job.with_logprobs));
    }
    result["usage"] = {{"prompt_tokens", counts.prompt},
                       {"cached_tokens", counts.cached},
                       {"completion_tokens", counts.completion},
                       {"drafted_tokens", counts.drafted},
                       {"accepted_tokens", counts.accepted}};
    progress_.count_answer(job.line->file_bytes, counts);
    hold(*job.line, result);
  }

  void finish_with_error(const BatchJob& job, std::string_view error) {
    const std::string reason = repair_utf8(error);  // It may quote half a character.
    progress_bar().erase();
    const std::string place = fmt::format("line {} of {}", job.line->number, input_.name());
    std::fprintf(stderr, "weft: error: %s: %s\n", place.c_str(), reason.c_str());
    Json result = heading(job);
    result["error"] = reason;
    progress_.count_failure(job.line->file_bytes);
    hold(*job.line, result);
  }

  static Json heading(const BatchJob& job) {
    Json result = {{"line", job.line->number}};
    if (!job.id.is_null()) result["id"] = job.id;
    return result;
  }

  void hold(BatchLine& line, const Json& result) {
    line.result = result.dump() + '\n';
    waiting_bytes_ += line.result.size();
  }

  void write_first() {
    const std::string& result = lines_.front().result;
    output_.write(result);
    waiting_bytes_ -= result.size();
    lines_.pop_front();
  }

  Engine& engine_;
  LineReader& input_;
  LineWriter& output_;
  const SamplingParams& defaults_;
  int64_t max_unfinished_;
  BatchProgress progress_;
  std::deque<BatchLine> lines_;
  std::map<RequestId, BatchJob> jobs_;
  int64_t unfinished_ = 0;  // Replies, over all jobs.
  size_t waiting_bytes_ = 0;
  int64_t last_read_ = 0;
};

}  // namespace

int generate(const Config& config, const GenerateOptions& options) {
  LineReader input(options.input);
  if (std::error_code unknown; std::filesystem::equivalent(options.output, config.model, unknown)) {
    fail("the output {} is the model; write to another file", options.output);
  }
  LineWriter output(options.output, input);
  Engine engine(config);
  // A bad flag is one error, and not one for each line.
  engine.cancel(engine.submit({std::vector<TokenId>{0}, options.sampling}));

  const InterruptGuard guard;
  output.begin();
  BatchRun batch(engine, input, output, options.sampling, engine.max_batch_size());
  while (!batch.done() && !guard.interrupted()) batch.advance();
  // Ctrl-C also ends the program that feeds a pipe, which looks like the end of the input.
  const bool is_cut_short = guard.interrupted();
  if (is_cut_short) batch.give_up();
  output.finish();
  batch.progress().show_summary();
  if (is_cut_short) return kInterruptedStatus;
  return batch.progress().has_failures() ? 1 : 0;
}

}  // namespace weft::cli
