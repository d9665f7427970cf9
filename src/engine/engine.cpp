#include "weft/engine.h"

#include <map>

#include "base/error.h"
#include "engine/model_text.h"
#include "engine/runner.h"
#include "engine/scheduler.h"
#include "formats/locate.h"
#include "text/output_stream.h"

namespace weft {
namespace {

void append(Output& whole, Output part) {
  whole.text += part.text;
  std::ranges::move(part.tokens, std::back_inserter(whole.tokens));
  whole.prompt_tokens = part.prompt_tokens;
  whole.finish = part.finish;
  whole.error = std::move(part.error);
}

}  // namespace

class Engine::State {
  struct Job {
    Sequence sequence;
    OutputStream stream;
    bool ignore_eos = false;
  };

 public:
  State(const Config& config, std::unique_ptr<Backend> backend)
      : checkpoint_(locate_model(config.model, config.on_download)),
        text_(checkpoint_),
        runner_(checkpoint_, config, std::move(backend)),
        scheduler_(runner_.plan().limits, runner_.plan().slots) {}

  const ModelText& text() const { return text_; }
  int context() const { return runner_.plan().context(); }
  bool idle() const { return jobs_.empty(); }

  RequestId submit(const Request& request) {
    const SamplingParams& params = request.sampling;
    const int max_tokens = params.max_tokens.value_or(context());
    if (max_tokens < 1) fail("max_tokens is {}, but must be at least 1", max_tokens);
    std::vector<TokenId> prompt = text_.encode_prompt(request);
    if (std::ssize(prompt) >= context()) {
      fail(
          "the prompt has {} tokens, but the context holds {} and must fit a reply too; shorten it",
          prompt.size(), context());
    }
    const int length = static_cast<int>(prompt.size());
    SamplingState sampling(params, checkpoint_.generation_defaults(), checkpoint_.spec().vocabulary,
                           prompt);
    const bool is_chat = std::holds_alternative<std::vector<Message>>(request.prompt);
    // Made apart, because GCC 12 destroys a nested aggregate twice if a later member throws.
    OutputStream stream(text_.tokenizer(), params.stop, is_chat);

    const RequestId id{++submitted_};
    Job job{.sequence = {.id = id,
                         .tokens = std::move(prompt),
                         .first_output = length,
                         .max_length = length + std::min(max_tokens, context() - length),
                         .sampling = std::move(sampling)},
            .stream = std::move(stream),
            .ignore_eos = params.ignore_eos};
    scheduler_.add(jobs_.emplace(id, std::move(job)).first->second.sequence);
    return id;
  }

  std::vector<Output> step() {
    const std::span<const Chunk> chunks = scheduler_.plan();
    if (chunks.empty()) return {};
    const Token* chosen = runner_.run(chunks).data();
    std::vector<Output> outputs;
    for (const Chunk& chunk : chunks) {
      Job& job = jobs_.at(chunk.sequence->id);
      Output& output = outputs.emplace_back(empty_output(job));
      if (job.sequence.pending() == 0) accept(job, *chosen++, output);
      if (output.finish != FinishReason::None) end(job, output);
    }
    return outputs;
  }

  Output cancel(RequestId id) {
    const auto found = jobs_.find(id);
    if (found == jobs_.end()) return {.id = id};
    Output output = empty_output(found->second);
    output.finish = FinishReason::Cancelled;
    end(found->second, output);
    return output;
  }

 private:
  static Output empty_output(const Job& job) {
    return {.id = job.sequence.id, .prompt_tokens = job.sequence.first_output};
  }

  void accept(Job& job, const Token& token, Output& output) const {
    if (token.id == kNoToken) {
      output.finish = FinishReason::Failed;
      output.error = "no token can be chosen: the weights are damaged, or logit_bias bans them all";
      return;
    }
    Sequence& sequence = job.sequence;
    sequence.tokens.push_back(token.id);
    sequence.sampling.record(token.id);
    output.tokens.push_back(token);
    const bool is_end = !job.ignore_eos && text_.ends_reply(token.id);
    if (!is_end) output.text = job.stream.push(token.id);
    if (is_end || job.stream.stopped()) {
      output.finish = FinishReason::Stop;
    } else if (std::ssize(sequence.tokens) == sequence.max_length) {
      output.finish = FinishReason::Length;
    }
  }

  void end(Job& job, Output& output) {
    output.text += job.stream.finish();
    scheduler_.remove(job.sequence);
    runner_.release(job.sequence);
    jobs_.erase(output.id);
  }

  Checkpoint checkpoint_;
  ModelText text_;
  Runner runner_;
  Scheduler scheduler_;
  std::map<RequestId, Job> jobs_;
  uint64_t submitted_ = 0;
};

Engine::Engine(const Config& config)
    : state_(std::make_unique<State>(config, open_backend(config))) {}
Engine::Engine(Engine&&) noexcept = default;
Engine& Engine::operator=(Engine&&) noexcept = default;
Engine::~Engine() = default;

Output Engine::generate(const Request& request, const std::function<bool(const Output&)>& on_step) {
  if (!idle()) fail("generate needs an idle engine; finish or cancel the submitted requests first");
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
