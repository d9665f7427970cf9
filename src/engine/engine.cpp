#include "weft/engine.h"

#include "base/error.h"
#include "engine/engine_core.h"
#include "engine/join_outputs.h"

namespace weft {

class Engine::State : public EngineCore {
 public:
  using EngineCore::EngineCore;
};

Engine::Engine(const Config& config) : state_(std::make_unique<State>(config)) {}
Engine::Engine(Engine&&) noexcept = default;
Engine& Engine::operator=(Engine&&) noexcept = default;
Engine::~Engine() = default;

Output Engine::generate(const Request& request, const std::function<bool(const Output&)>& on_step) {
  if (!idle()) fail("generate needs an idle engine; finish or cancel the submitted requests first");
  if (request.n != 1) fail("n is {}, but generate gives one reply; use submit", request.n);
  Output whole{.id = submit(request)};
  try {
    while (!idle()) {
      Output part = std::move(step().front());
      const bool go_on = !on_step || on_step(part);
      append(whole, std::move(part));
      if (go_on || idle()) continue;
      part = cancel(whole.id);
      on_step(part);
      append(whole, std::move(part));
    }
  } catch (...) {
    cancel(whole.id);
    throw;
  }
  if (whole.finish == FinishReason::Failed) throw Error(whole.error);
  return whole;
}

RequestId Engine::submit(const Request& request) {
  const int max_tokens = request.sampling.max_tokens.value_or(1);
  if (max_tokens < 1) fail("max_tokens is {}, but must be at least 1", max_tokens);
  const ModelText& text = state_->text();
  const bool is_chat = std::holds_alternative<std::vector<Message>>(request.prompt);
  Job job;
  job.prompt = text.encode_prompt(request);
  job.sampling = request.sampling;
  job.rules.start = is_chat ? ReplyStart::Fresh : ReplyStart::Continued;
  job.rules.stop = request.sampling.stop;
  if (!request.sampling.ignore_eos) {
    job.end_tokens = is_chat ? text.chat_end_tokens() : text.end_tokens();
  }
  job.n = request.n;
  job.priority = request.priority;
  job.cache_salt = request.cache_salt;
  return state_->submit(state_->prepare(job));
}

std::vector<Output> Engine::step() {
  std::vector<ReplyUpdate> updates = state_->step();
  return {std::make_move_iterator(updates.begin()), std::make_move_iterator(updates.end())};
}

Output Engine::cancel(RequestId id) {
  std::vector<ReplyUpdate> updates = state_->cancel(id);
  if (updates.empty()) return {.id = id};
  return std::move(updates.front());
}

bool Engine::idle() const { return state_->idle(); }
bool Engine::has_chat_template() const { return state_->text().has_chat_template(); }
int Engine::max_seq_len() const { return state_->plan().context; }
int Engine::max_batch_size() const { return state_->plan().target.limits.max_sequences; }

}  // namespace weft
