#include "weft/engine.h"

#include <map>

#include "base/error.h"
#include "base/log.h"
#include "base/stopwatch.h"
#include "engine/join_outputs.h"
#include "engine/model_drafter.h"
#include "engine/model_text.h"
#include "engine/ngram_drafter.h"
#include "engine/open_tiers.h"
#include "engine/step_loop.h"
#include "text/output_stream.h"

namespace weft {
namespace {

constexpr int kMaxReplies = 1024;

}  // namespace

class Engine::State {
  // A sequence with its text.
  struct Reply : Sequence {
    explicit Reply(OutputStream text) : stream(std::move(text)) {}

    OutputStream stream;
    bool ignore_eos = false;
    Output unsent;  // With the request's id, and all that the caller has not yet been given.
  };

 public:
  explicit State(const Config& config)
      : models_(config),
        text_(models_.target().checkpoint),
        plan_(checked_plan(config)),
        runner_(models_.backend(), models_.target(), plan_.target,
                open_tiers(config.kv_cache, models_.target(), plan_.target, models_.backend())),
        drafter_(make_drafter(config.speculative)),
        loop_(config, runner_, drafter_.get()) {}

  ~State() {
    log::debug(fmt::format("{} steps took {:.4f} s, {:.4f} s of it in the model", steps_,
                           step_seconds_, model_seconds_));
  }

  const ModelText& text() const { return text_; }
  int context() const { return plan_.context; }
  bool idle() const { return replies_.empty(); }

  RequestId submit(const Request& request) {
    in_range("n", request.n, 1, kMaxReplies);
    const int max_tokens = request.sampling.max_tokens.value_or(context());
    if (max_tokens < 1) fail("max_tokens is {}, but must be at least 1", max_tokens);
    const EncodedPrompt prompt = text_.encode_prompt(request);
    if (std::ssize(prompt.tokens) >= context()) {
      fail(
          "the prompt has {} tokens, but the context holds {} and must fit a reply too; shorten it",
          prompt.tokens.size(), context());
    }
    const Reply first = make_reply(request, prompt, max_tokens);

    const RequestId id{++submitted_};
    for (int index = 0; index < request.n; ++index) {
      Reply& reply = replies_.emplace(std::pair(id, index), first).first->second;
      reply.unsent.id = id;
      reply.unsent.index = index;
      reply.sampling.advance_seed(index);
      if (index > 0) reply.leader = &replies_.at({id, 0});
      loop_.scheduler().add(reply);
    }
    return id;
  }

  std::vector<Output> step() {
    const Stopwatch stopwatch;
    const Batch batch = loop_.step([this](Sequence& sequence, const Token& token, int) {
      return accept(static_cast<Reply&>(sequence), token);
    });
    std::vector<Output> outputs;
    outputs.reserve(batch.size());
    for (Sequence* sequence : batch) outputs.push_back(send(static_cast<Reply&>(*sequence)));
    if (batch.empty()) return outputs;
    ++steps_;
    model_seconds_ += runner_.device_seconds();
    step_seconds_ += stopwatch.seconds();
    return outputs;
  }

  Output cancel(RequestId id) {
    Output first{.id = id};
    const auto begin = [&] { return replies_.lower_bound({id, 0}); };
    for (auto next = begin(); next != replies_.end() && next->first.first == id; next = begin()) {
      next->second.unsent.finish = FinishReason::Cancelled;
      Output last = send(next->second);
      if (first.finish == FinishReason::None) first = std::move(last);
    }
    return first;
  }

 private:
  LoadPlan checked_plan(const Config& config) const {
    if (models_.draft()) check_same_vocabulary(text_.tokenizer(), models_.draft()->checkpoint);
    return models_.plan(config);
  }

  std::unique_ptr<Drafter> make_drafter(const SpeculativeConfig& config) {
    if (config.kind == Speculation::Off) return nullptr;
    if (!plan_.draft) return std::make_unique<NGramDrafter>(config.max_matching_ngram_size);
    draft_runner_.emplace(models_.backend(), *models_.draft(), *plan_.draft);
    return std::make_unique<ModelDrafter>(*draft_runner_, plan_.target.spec.vocabulary);
  }

  Reply make_reply(const Request& request, const EncodedPrompt& prompt, int max_tokens) const {
    const Checkpoint& checkpoint = models_.target().checkpoint;
    const bool is_chat = std::holds_alternative<std::vector<Message>>(request.prompt);
    Reply reply(OutputStream(text_.tokenizer(), request.sampling.stop, is_chat));
    reply.tokens = prompt.tokens;
    reply.next_output = reply.length();
    reply.max_length = reply.length() + std::min(max_tokens, context() - reply.length());
    reply.sampling = SamplingState(request.sampling, checkpoint.generation_defaults(),
                                   checkpoint.spec().vocabulary, prompt.tokens);
    reply.priority = request.priority;
    reply.salt = request.cache_salt;
    reply.forks = prompt.forks;
    reply.ignore_eos = request.sampling.ignore_eos;
    reply.unsent.prompt_tokens = reply.length();
    return reply;
  }

  // False if the token ends the reply.
  bool accept(Reply& reply, const Token& token) const {
    Output& output = reply.unsent;
    if (token.id == kNoToken) {
      output.finish = FinishReason::Failed;
      output.error = "no token can be chosen: the weights are damaged, or logit_bias bans them all";
      return false;
    }
    output.tokens.push_back(token);
    const bool is_end = !reply.ignore_eos && text_.ends_reply(token.id);
    if (!is_end) output.text += reply.stream.push(token.id);
    if (is_end || reply.stream.stopped()) {
      output.finish = FinishReason::Stop;
    } else if (reply.length() == reply.max_length) {
      output.finish = FinishReason::Length;
    }
    return output.finish == FinishReason::None;
  }

  // Takes what a reply has to show, and removes it if it has ended.
  Output send(Reply& reply) {
    Output output = std::move(reply.unsent);
    reply.unsent = {.id = output.id, .prompt_tokens = output.prompt_tokens, .index = output.index};
    output.cached_tokens = reply.cached_tokens.value_or(0);
    output.drafted_tokens = reply.drafted_tokens;
    output.accepted_tokens = reply.accepted_tokens;
    if (output.finish == FinishReason::None) return output;
    output.text += reply.stream.finish();
    loop_.scheduler().remove(reply);
    replies_.erase({output.id, output.index});
    return output;
  }

  ModelSet models_;
  ModelText text_;
  LoadPlan plan_;
  Runner runner_;
  std::optional<Runner> draft_runner_;
  std::unique_ptr<Drafter> drafter_;
  StepLoop loop_;
  std::map<std::pair<RequestId, int>, Reply> replies_;  // By request and index.
  uint64_t submitted_ = 0;
  uint64_t steps_ = 0;
  double step_seconds_ = 0;
  double model_seconds_ = 0;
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

RequestId Engine::submit(const Request& request) { return state_->submit(request); }
std::vector<Output> Engine::step() { return state_->step(); }
Output Engine::cancel(RequestId id) { return state_->cancel(id); }
bool Engine::idle() const { return state_->idle(); }
bool Engine::has_chat_template() const { return state_->text().has_chat_template(); }
int Engine::max_seq_len() const { return state_->context(); }

}  // namespace weft
