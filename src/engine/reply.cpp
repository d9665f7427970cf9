#include "engine/reply.h"

#include "sampling/min_length.h"

namespace weft {

Reply::Reply(const Job& job, int index, const SamplingState& first_sampling,
             const Tokenizer& tokenizer, int context)
    : parser_(tokenizer, job.rules),
      end_tokens_(job.end_tokens),
      min_tokens_(job.min_tokens),
      wants_tokens_(job.sampling.max_tokens != 0) {
  tokens = job.prompt.tokens;
  next_output = job.score_prompt ? 1 : length();
  // A reply of no tokens is one of a single token, which is dropped.
  max_length =
      length() + std::clamp(job.sampling.max_tokens.value_or(context), 1, context - length());
  sampling = first_sampling;
  sampling.advance_seed(index);
  priority = job.priority;
  salt = job.cache_salt;
  forks = job.prompt.forks;
  if (job.constraint) {
    own_constraint_ = job.constraint->clone();
  } else if (min_tokens_ > 0) {
    own_constraint_ = std::make_unique<MinLength>(min_tokens_, end_tokens_);
  }
  constraint = own_constraint_.get();
  unsent_.index = index;
  unsent_.prompt_tokens = length();
}

bool Reply::accept(const Token& token) {
  if (unsent_.finish == FinishReason::None) unsent_.finish = add(token);
  return unsent_.finish == FinishReason::None;
}

FinishReason Reply::add(const Token& token) {
  if (token.id == kNoToken) return give_up();
  const int count = next_output - unsent_.prompt_tokens;
  if (count <= 0) {
    unsent_.scored.push_back(token);
    return FinishReason::None;
  }
  if (!wants_tokens_) return FinishReason::Length;
  if (constraint && !constraint->accept(token.id)) return give_up();
  unsent_.tokens.push_back(token);
  if (std::ranges::count(end_tokens_, token.id) > 0) return FinishReason::Stop;
  parser_.push(token.id, unsent_.parts, count > min_tokens_);
  if (parser_.stopped()) return FinishReason::Stop;
  return length() == max_length ? FinishReason::Length : FinishReason::None;
}

FinishReason Reply::give_up() {
  if (constraint) unsent_.error = constraint->failure();
  if (unsent_.error.empty()) {
    unsent_.error = "no token can be chosen: the weights are damaged, or logit_bias bans ";
    unsent_.error += constraint ? "all that may come next" : "them all";
  }
  return FinishReason::Failed;
}

ReplyUpdate Reply::take_update() {
  if (unsent_.finish != FinishReason::None) parser_.finish(unsent_.parts);
  ReplyUpdate update = std::exchange(unsent_, {});
  unsent_.id = update.id;
  unsent_.index = update.index;
  unsent_.prompt_tokens = update.prompt_tokens;

  for (const ReplyPart& part : update.parts) {
    if (part.kind == ReplyPart::Kind::Content) update.text += part.text;
  }
  update.stop_string = parser_.stop_string();
  update.reasoning_tokens = parser_.reasoning_tokens();
  update.cached_tokens = cached_tokens.value_or(0);
  update.drafted_tokens = drafted_tokens;
  update.accepted_tokens = accepted_tokens;
  return update;
}

}  // namespace weft
