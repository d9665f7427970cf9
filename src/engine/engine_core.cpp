#include "engine/engine_core.h"

#include "base/error.h"
#include "base/log.h"
#include "base/stopwatch.h"
#include "engine/model_drafter.h"
#include "engine/ngram_drafter.h"
#include "engine/open_tiers.h"

namespace weft {
namespace {

constexpr int kMaxReplies = 1024;

}  // namespace

EngineCore::EngineCore(const Config& config, const std::filesystem::path& chat_template,
                       std::unique_ptr<Backend> backend)
    : models_(config, std::move(backend)),
      text_(models_.target().checkpoint, chat_template),
      plan_(checked_plan(config)),
      runner_(models_.backend(), models_.target(), plan_.target,
              open_tiers(config.kv_cache, models_.target(), plan_.target, models_.backend())),
      drafter_(make_drafter(config.speculative)),
      loop_(config, runner_, drafter_.get()) {}

EngineCore::~EngineCore() {
  log::debug(fmt::format("{} steps took {:.4f} s, {:.4f} s of it in the model", steps_,
                         step_seconds_, model_seconds_));
  const StepCounts& counts = runner_.counts();
  log::debug(fmt::format("{} were replayed, with {} rows of padding, and {} were planned ahead",
                         counts.replayed, counts.padded_rows, counts.overlapped));
}

LoadPlan EngineCore::checked_plan(const Config& config) const {
  if (models_.draft()) check_same_vocabulary(text_.tokenizer(), models_.draft()->checkpoint);
  return models_.plan(config);
}

std::unique_ptr<Drafter> EngineCore::make_drafter(const SpeculativeConfig& config) {
  if (config.kind == Speculation::Off) return nullptr;
  if (!plan_.draft) return std::make_unique<NGramDrafter>(config.max_matching_ngram_size);
  draft_runner_.emplace(models_.backend(), *models_.draft(), *plan_.draft);
  return std::make_unique<ModelDrafter>(*draft_runner_, plan_.target.spec.vocabulary);
}

PreparedJob EngineCore::prepare(const Job& job) const {
  in_range("n", job.n, 1, kMaxReplies);
  const std::vector<TokenId>& prompt = job.prompt.tokens;
  if (std::ssize(prompt) >= plan_.context) {
    fail("the prompt has {} tokens, but the context holds {} and must fit a reply too; shorten it",
         prompt.size(), plan_.context);
  }
  const SamplingState sampling(job.sampling, models_.target().checkpoint.generation_defaults(),
                               plan_.target.spec.vocabulary, prompt);
  PreparedJob replies;
  for (int index = 0; index < job.n; ++index) {
    replies.push_back(
        std::make_unique<Reply>(job, index, sampling, text_.tokenizer(), plan_.context));
    // A reply that scores the prompt must compute all of it.
    if (index > 0 && !job.score_prompt) replies.back()->leader = replies.front().get();
  }
  return replies;
}

RequestId EngineCore::submit(PreparedJob replies) {
  const RequestId id{++submitted_};
  for (int index = 0; index < std::ssize(replies); ++index) {
    Reply& reply = *replies[index];
    reply.set_id(id);
    replies_.emplace(std::pair(id, index), std::move(replies[index]));
    loop_.add(reply);
  }
  return id;
}

std::vector<ReplyUpdate> EngineCore::step() {
  const Stopwatch stopwatch;
  const Batch batch = loop_.step([](Sequence& sequence, const Token& token, int) {
    return static_cast<Reply&>(sequence).accept(token);
  });
  std::vector<ReplyUpdate> updates;
  updates.reserve(batch.size());
  for (Sequence* sequence : batch) updates.push_back(send(static_cast<Reply&>(*sequence)));
  if (batch.empty()) return updates;
  ++steps_;
  model_seconds_ += runner_.device_seconds();
  step_seconds_ += stopwatch.seconds();
  return updates;
}

std::vector<ReplyUpdate> EngineCore::cancel(RequestId id) {
  std::vector<ReplyUpdate> updates;
  const auto begin = [&] { return replies_.lower_bound({id, 0}); };
  for (auto next = begin(); next != replies_.end() && next->first.first == id; next = begin()) {
    next->second->cancel();
    updates.push_back(send(*next->second));
  }
  return updates;
}

ReplyUpdate EngineCore::send(Reply& reply) {
  ReplyUpdate update = reply.take_update();
  if (update.finish == FinishReason::None) return update;
  loop_.remove(reply);
  replies_.erase({update.id, update.index});
  return update;
}

}  // namespace weft
