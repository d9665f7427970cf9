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
};

// A loaded model and its running requests. Use it from one thread at a time. On the CPU, a
// request's tokens do not depend on the other requests. Bad input throws Error and harms nothing.
class WEFT_API Engine {
 public:
  explicit Engine(const Config& config);
  Engine(Engine&&) noexcept;
  Engine& operator=(Engine&&) noexcept;
  ~Engine();

  // Runs one request, on an idle engine, and returns the whole reply. `on_step` sees what each step
  // adds, which may be nothing, and cancels the request by returning false.
  Output generate(const Request& request, const std::function<bool(const Output&)>& on_step = {});

  // For many requests at once: submit at any time, and call step until idle.
  RequestId submit(const Request& request);
  // One Output for each request that advanced.
  std::vector<Output> step();
  // Ends a request at once, and returns its last Output. An ended one gives FinishReason::None.
  Output cancel(RequestId id);
  bool idle() const;

  bool has_chat_template() const;
  int max_seq_len() const;

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace weft
