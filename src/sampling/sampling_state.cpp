#include "sampling/sampling_state.h"

#include <algorithm>
#include <climits>
#include <cmath>
#include <random>

#include "base/error.h"

namespace weft {
namespace {

uint64_t random_seed() {
  std::random_device device;
  return uint64_t{device()} << 32 | device();
}

}  // namespace

SamplingState::SamplingState(const SamplingParams& params, const GenerationDefaults& defaults,
                             int vocabulary, std::span<const TokenId> prompt) {
  // A filter would do nothing under a greedy default, so asking for one turns sampling on.
  const bool has_filter = params.top_k || params.top_p || params.min_p;
  const float temperature = defaults.temperature == 0 && has_filter ? 1 : defaults.temperature;
  row_ = {
      .temperature = in_range("temperature", params.temperature.value_or(temperature), 0, 1e6),
      .top_k = in_range("top_k", params.top_k.value_or(defaults.top_k), 0, INT_MAX),
      .top_p = in_range("top_p", params.top_p.value_or(defaults.top_p), 0, 1),
      .min_p = in_range("min_p", params.min_p.value_or(defaults.min_p), 0, 1),
      .seed = params.seed ? *params.seed : random_seed(),
      .logprobs = params.logprobs ? in_range("logprobs", *params.logprobs, 0, kMaxLogprobs) : -1,
  };
  repetition_ =
      in_range("repetition_penalty",
               params.repetition_penalty.value_or(defaults.repetition_penalty), 1e-3, 1e3);
  presence_ = in_range("presence_penalty", params.presence_penalty, -100, 100);
  frequency_ = in_range("frequency_penalty", params.frequency_penalty, -100, 100);

  for (const TokenId token : defaults.banned_tokens) {
    if (token >= vocabulary) continue;
    const size_t edit = entry(token).edit;
    edits_[edit].bias = -INFINITY;
  }
  for (const auto& [token, bias] : params.logit_bias) {
    in_range("a token in logit_bias", token, 0, vocabulary - 1);
    const size_t edit = entry(token).edit;
    edits_[edit].bias = in_range("a bias in logit_bias", bias, -INFINITY, 1e6);
  }
  if (repetition_ == 1) return;
  for (const TokenId token : prompt) {
    const size_t edit = entry(token).edit;
    edits_[edit].repetition = repetition_;
  }
}

SampleRow SamplingState::row(int position) const {
  SampleRow row = row_;
  row.position = position;
  row.edits = edits_;
  return row;
}

SampleRow SamplingState::row(int position, std::span<const TokenId> drafts,
                             std::vector<LogitEdit>& storage) const {
  SampleRow row = this->row(position);
  if (drafts.empty() || !has_penalties()) return row;
  storage = edits_;
  for (auto draft = drafts.begin(); draft != drafts.end(); ++draft) {
    auto edit = std::ranges::find(storage, *draft, &LogitEdit::token);
    if (edit == storage.end()) edit = storage.insert(edit, {.token = *draft});
    const auto known = entries_.find(*draft);
    const bool recorded = known != entries_.end() && known->second.in_reply;
    penalise(*edit, recorded || std::find(drafts.begin(), draft, *draft) != draft);
  }
  row.edits = storage;
  return row;
}

bool SamplingState::edits_only_below(TokenId limit) const {
  return std::ranges::all_of(edits_, [&](const LogitEdit& edit) { return edit.token < limit; });
}

void SamplingState::record(TokenId token) {
  if (!has_penalties()) return;
  Entry& seen = entry(token);
  penalise(edits_[seen.edit], std::exchange(seen.in_reply, true));
}

void SamplingState::penalise(LogitEdit& edit, bool in_reply) const {
  edit.repetition = repetition_;
  edit.bias -= frequency_ + (in_reply ? 0 : presence_);
}

SamplingState::Entry& SamplingState::entry(TokenId token) {
  const auto [place, is_new] = entries_.try_emplace(token, Entry{.edit = edits_.size()});
  if (is_new) edits_.push_back({.token = token});
  return place->second;
}

}  // namespace weft
