#pragma once

#include <functional>
#include <memory>
#include <string>
#include <variant>
#include <vector>

#include "weft/config.h"
#include "weft/error.h"
#include "weft/sampling_params.h"

namespace weft {

enum class RequestId : uint64_t {};

struct Request {
  // A chat goes through the model's template. Plain text is continued as it stands, and may spell
  // control tokens.
  std::variant<std::vector<Message>, std::string, std::vector<TokenId>> prompt;
  SamplingParams sampling;
  // Replies to make, which share the prompt's work and memory. Reply i is drawn with seed + i.
  int n = 1;
  int priority = 0;  // Higher ones go first, and may pause lower ones.
  // Requests reuse each other's prompts only if their salts are equal.
  std::string cache_salt;
};

enum class FinishReason {
  None,    // Still running.
  Stop,    // An end token or a stop string.
  Length,  // max_tokens, or the end of the context.
  Cancelled,
  Failed,  // See Output::error.
};

// What a step added to a reply, or a whole reply.
struct Output {
  RequestId id{};
  std::string text;  // Whole UTF-8 characters, and no part of a stop string.
  std::vector<Token> tokens;
  int prompt_tokens = 0;
  FinishReason finish = FinishReason::None;
  std::string error;
  int index = 0;  // Which of the request's n replies.
  // As prompt_tokens, these are totals for the reply so far.
  int cached_tokens = 0;  // Of the prompt, that were not computed again.
  int drafted_tokens = 0;
  int accepted_tokens = 0;  // Of the drafted ones.
};

// A loaded model and its running requests. Use it from one thread at a time. On the CPU, a
// request's tokens do not depend on the other requests. Bad input throws Error and harms nothing.
class WEFT_API Engine {
 public:
  explicit Engine(const Config& config);
  Engine(Engine&&) noexcept;
  Engine& operator=(Engine&&) noexcept;
  ~Engine();

  // Runs one request for one reply, on an idle engine, and returns all of it. `on_step` sees what
  // each step adds, which may be nothing, and cancels the request by returning false.
  Output generate(const Request& request, const std::function<bool(const Output&)>& on_step = {});

  // For many requests at once: submit at any time, and call step until idle.
  RequestId submit(const Request& request);
  // One Output for each reply that advanced. It may hold several tokens, or none.
  std::vector<Output> step();
  // Ends all replies of a request at once, and returns the last Output of the first unfinished
  // one. An ended request gives FinishReason::None.
  Output cancel(RequestId id);
  bool idle() const;

  bool has_chat_template() const;
  int max_seq_len() const;
  int max_batch_size() const;

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace weft
