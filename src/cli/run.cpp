#include <chrono>
#include <nlohmann/json.hpp>

#include "base/ascii.h"
#include "base/error.h"
#include "base/json.h"
#include "base/log.h"
#include "reply_json.h"
#include "terminal.h"
#include "weft/engine.h"

namespace weft::cli {
namespace {

// Streams one reply to stdout, until it ends or Ctrl-C.
Output answer(Engine& engine, const Request& request, const RunOptions& options) {
  using Clock = std::chrono::steady_clock;
  const InterruptGuard guard;
  const Clock::time_point start = Clock::now();
  std::optional<Clock::time_point> first_token;
  size_t first_tokens = 0;
  Output reply = engine.generate(request, [&](const Output& part) {
    if (!first_token && !part.tokens.empty()) {
      first_token = Clock::now();
      first_tokens = part.tokens.size();
    }
    if (!options.json) write_output(part.text);
    return !guard.interrupted();
  });
  const Clock::time_point end = Clock::now();
  write_output(options.json
                   ? reply_to_json(reply, options.sampling.logprobs.has_value()).dump() + "\n"
                   : "\n");

  if (reply.prompt_tokens + std::ssize(reply.tokens) == engine.max_seq_len()) {
    log::warn(fmt::format("the context of {} tokens is full", engine.max_seq_len()));
  }
  if (reply.tokens.size() > first_tokens) {
    const std::chrono::duration<double> prefill = *first_token - start;
    const std::chrono::duration<double> decode = end - *first_token;
    const int read = reply.prompt_tokens - reply.cached_tokens;
    std::string line = fmt::format("read {} tokens at {:.0f}/s, wrote {} at {:.1f}/s", read,
                                   read / prefill.count(), reply.tokens.size(),
                                   (reply.tokens.size() - first_tokens) / decode.count());
    if (reply.cached_tokens > 0) line += fmt::format(", reused {}", reply.cached_tokens);
    if (reply.drafted_tokens > 0) {
      line += fmt::format(", kept {} of {} drafts", reply.accepted_tokens, reply.drafted_tokens);
    }
    log::info(line);
  }
  return reply;
}

std::vector<Message> opening(const RunOptions& options) {
  if (!options.system) return {};
  return {{"system", *options.system}};
}

Request make_request(std::vector<Message> history, std::string text, const RunOptions& options) {
  if (options.raw) return {std::move(text), options.sampling};
  history.push_back({"user", std::move(text)});
  return {std::move(history), options.sampling};
}

void chat(Engine& engine, const RunOptions& options) {
  std::fputs("Ctrl-C stops a reply, /clear starts afresh, and Ctrl-D or /exit leaves.\n", stderr);
  const InterruptGuard guard;  // For a Ctrl-C that falls between a reply and the next read.
  std::vector<Message> history = opening(options);
  while (true) {
    std::fputs("\n> ", stderr);
    const std::optional<std::string> message = read_message();
    if (!message || *message == "/exit") return;
    if (*message == "/clear") history = opening(options);
    if (message->empty() || *message == "/clear") continue;
    try {
      const Output reply = answer(engine, make_request(history, *message, options), options);
      history.push_back({"user", *message});
      history.push_back({"assistant", reply.text});
    } catch (const Error& error) {
      fmt::print(stderr, "weft: error: {} (/clear starts afresh)\n", error.what());
    }
  }
}

// How a file ends its lines, and the last end that `echo` or an editor adds, are not the question.
std::string as_typed(std::string_view saved) {
  return with_line_feeds(saved.substr(0, saved.find_last_not_of("\r\n") + 1));
}

}  // namespace

int run(const Config& config, const RunOptions& options) {
  if (options.sampling.logprobs && !options.json) fail("--logprobs needs --json to show them");
  if (is_interactive(options.input)) {
    Engine engine(config);
    if (!options.raw && !engine.has_chat_template()) {
      fail("this model has no chat template; add --raw to have it continue plain text");
    }
    chat(engine, options);
    return 0;
  }
  std::string text = read_input(options.input);
  if (!options.raw) {
    if (!options.input.text) text = as_typed(text);
    if (text.empty()) fail("the prompt is empty; give one with -p TEXT, -f FILE or a pipe");
  }
  Engine engine(config);
  const Output reply = answer(engine, make_request(opening(options), text, options), options);
  return reply.finish == FinishReason::Cancelled ? kInterruptedStatus : 0;
}

}  // namespace weft::cli
