#include "engine/scheduler.h"

#include "base/arithmetic.h"
#include "base/error.h"

namespace weft {
namespace {

// Prompts get this much of a step even when the decode tokens alone miss the time target.
constexpr int kLeastPrefillRows = 16;
// What planning ahead and replaying a graph are taken to save, as shares of a step.
constexpr double kOverlapGain = 0.1;
constexpr double kGraphGain = 0.2;

// Followers start before the last token of the prompt, which each needs for its own first logits.
int fork_position(const Sequence& leader) { return leader.next_output - 1; }

int next_rows(const Sequence& sequence) {
  if (sequence.followers.empty()) return sequence.pending();
  return fork_position(sequence) - sequence.cache.history();
}

// The last token of a prompt counts too, since it costs the same.
bool is_decoding(const Sequence& sequence) { return sequence.pending() == 1; }

// A draft that the constraint rules out can never stand, and nor can those after it.
void drop_forbidden_drafts(Sequence& sequence) {
  if (!sequence.constraint) return;
  int allowed = 0;
  while (allowed < std::ssize(sequence.drafts) &&
         sequence.constraint->accept(sequence.drafts[allowed])) {
    ++allowed;
  }
  if (allowed > 0) sequence.constraint->rewind(allowed);
  sequence.drafts.resize(allowed);
}

}  // namespace

Scheduler::Scheduler(const Config& config, const ModelPlan& model, KvCache& cache,
                     const StepCost& cost, Drafter* drafter)
    : config_(config.scheduler),
      speculative_(config.speculative),
      limits_(model.limits),
      graphs_(model.graphs),
      overlaps_steps_(model.overlaps_steps),
      max_running_(std::min(limits_.max_sequences, limits_.max_outputs)),
      cache_(cache),
      cost_(cost),
      drafter_(drafter) {}

void Scheduler::add(Sequence& sequence) {
  sequence.arrival = ++arrivals_;
  if (sequence.leader) {
    sequence.leader->followers.push_back(&sequence);
  } else {
    waiting_.insert(&sequence);
  }
}

void Scheduler::remove(Sequence& sequence) {
  if (sequence.cache.is_open()) stop(sequence);
  waiting_.erase(&sequence);
  if (sequence.leader) std::erase(sequence.leader->followers, &sequence);
  for (Sequence* follower : std::exchange(sequence.followers, {})) {
    follower->leader = nullptr;
    waiting_.insert(follower);
  }
}

int Scheduler::promised_length(const Sequence& sequence) const {
  if (config_.capacity_policy != CapacityPolicy::MaxUtilization) return sequence.max_length - 1;
  // A block to spare, or it might be paused as soon as it had read its prompt.
  return std::min(sequence.length() + cache_.layout().block_tokens(), sequence.max_length - 1);
}

// A prompt looks in the cache as late as it can, because those ahead of it may be filling it.
bool Scheduler::step_is_spoken_for(const Sequence& sequence) const {
  if (config_.chunking_policy != ChunkingPolicy::FirstComeFirstServed) return false;
  int64_t backlog = 0;
  for (const Sequence* ahead : running_) {
    if (ByRank()(ahead, &sequence)) backlog += ahead->pending();
  }
  return backlog >= limits_.max_rows;
}

bool Scheduler::prefix_is_on_its_way(const Sequence& sequence) const {
  if (!cache_.layout().options().reuse) return false;
  return std::ranges::any_of(running_, [&](const Sequence* ahead) {
    const int shared = ahead->cache.history() + cache_.layout().block_tokens();
    return shared < std::min(ahead->length(), sequence.length()) && ByRank()(ahead, &sequence) &&
           ahead->salt == sequence.salt &&
           std::equal(ahead->tokens.begin(), ahead->tokens.begin() + shared,
                      sequence.tokens.begin());
  });
}

bool Scheduler::try_start(Sequence& sequence) {
  const Prompt prompt{Tokens(sequence.tokens).first(sequence.next_output - 1), sequence.salt,
                      sequence.forks};
  if (!has_free_seat() || !cache_.open(sequence.cache, prompt, promised_length(sequence))) {
    return false;
  }
  waiting_.erase(&sequence);
  start(sequence);
  fork_followers(sequence);
  return true;
}

void Scheduler::start(Sequence& sequence) {
  running_.insert(std::ranges::upper_bound(running_, &sequence, ByRank()), &sequence);
  if (!sequence.cached_tokens) sequence.cached_tokens = sequence.cache.history();
}

void Scheduler::stop(Sequence& sequence) {
  std::erase(running_, &sequence);
  cache_.close(sequence.cache, sequence.tokens);
  if (drafter_) drafter_->forget(sequence);
}

// Followers that find no room go on alone, and have the prefix tree.
void Scheduler::fork_followers(Sequence& leader) {
  if (leader.cache.history() != fork_position(leader)) return;
  for (Sequence* follower : std::exchange(leader.followers, {})) {
    follower->leader = nullptr;
    if (has_free_seat() && cache_.fork(follower->cache, leader.cache, promised_length(*follower))) {
      start(*follower);
    } else {
      waiting_.insert(follower);
    }
  }
}

void Scheduler::admit() {
  candidates_ = running_;
  for (Sequence* sequence : candidates_) fork_followers(*sequence);
  const bool is_static = config_.capacity_policy == CapacityPolicy::StaticBatch;
  if (is_static && !running_.empty()) return;
  const bool may_preempt = config_.capacity_policy == CapacityPolicy::MaxUtilization;
  for (auto place = waiting_.begin(); place != waiting_.end();) {
    Sequence& next = **place;
    if (!is_static && step_is_spoken_for(next)) return;
    if (!is_static && prefix_is_on_its_way(next)) {
      ++place;
      continue;
    }
    while (!try_start(next)) {
      WEFT_ASSERT(!running_.empty());
      if (!may_preempt || running_.back()->priority >= next.priority) return;
      preempt_last();
    }
    place = waiting_.upper_bound(&next);
  }
}

void Scheduler::preempt_last() {
  Sequence& last = *running_.back();
  stop(last);
  waiting_.insert(&last);
  ++preemptions_;
}

// Adds up to `tokens` of a sequence to the step. Fewer need less scratch, so they may still fit.
bool Scheduler::take(Sequence& sequence, int tokens) {
  const int history = sequence.cache.history();
  tokens = std::min({tokens, free_rows_, sequence.next_output - 1 - history + free_outputs_});
  for (; tokens > 0; tokens /= 2) {
    if (!cache_.grow(sequence.cache, history + tokens)) continue;
    free_rows_ -= tokens;
    free_outputs_ -= sequence.outputs();
    batch_.push_back(&sequence);
    return true;
  }
  return false;
}

void Scheduler::plan_decodes() {
  for (size_t i = 0; i < running_.size(); ++i) {
    if (!is_decoding(*running_[i])) continue;
    while (i < running_.size() && !take(*running_[i], 1)) preempt_last();
  }
}

int Scheduler::prefill_budget() const {
  if (batch_.empty() || config_.inter_token_ms == 0 || !config_.enable_chunked_prefill) {
    return free_rows_;
  }
  const int rows = cost_.rows_within(config_.inter_token_ms / 1000.0) - std::ssize(batch_);
  return std::min(free_rows_, std::max(rows, kLeastPrefillRows));
}

void Scheduler::plan_prefills() {
  candidates_.clear();
  std::ranges::remove_copy_if(running_, std::back_inserter(candidates_),
                              [](const Sequence* sequence) { return is_decoding(*sequence); });
  const int whole_budget = prefill_budget();
  const bool evenly =
      config_.enable_chunked_prefill && config_.chunking_policy == ChunkingPolicy::EqualProgress;
  if (evenly) {
    // Each gets a token at least. Short ones go first, and pass on what is left of their share.
    candidates_.resize(std::min<size_t>(candidates_.size(), whole_budget));
    std::ranges::stable_sort(candidates_, {}, [](Sequence* one) { return next_rows(*one); });
  }
  int budget = whole_budget;
  int left = static_cast<int>(candidates_.size());
  for (Sequence* sequence : candidates_) {
    const int share = evenly ? ceil_div(budget, left--) : budget;
    const int wanted = next_rows(*sequence);
    if (!config_.enable_chunked_prefill && wanted > budget && budget < whole_budget) break;
    if (take(*sequence, std::min(wanted, share))) budget -= sequence->rows();
  }
}

bool Scheduler::may_draft() const {
  const int crowd = speculative_.max_concurrency;
  return drafter_ && (crowd == 0 || std::ssize(running_) <= crowd);
}

DraftBudget Scheduler::draft_budget(int decodes, int rows) const {
  return {.max_each = speculative_.max_draft_len,
          .rows = std::min(rows, cache_.most_drafts()),
          .row_seconds = cost_.row_seconds(),
          .token_seconds = cost_.seconds(decodes) / decodes,
          .least_gain = overlaps_steps_ ? kOverlapGain : 0};
}

bool Scheduler::expects_drafts(std::span<Sequence* const> choosing) {
  if (choosing.empty() || !may_draft()) return false;
  const int decodes = static_cast<int>(choosing.size());
  return drafter_->expects_drafts(choosing, draft_budget(decodes, limits_.max_outputs - decodes));
}

void Scheduler::plan_drafts(int decodes) {
  if (!may_draft()) return;
  candidates_.clear();
  std::ranges::copy_if(batch_, std::back_inserter(candidates_), [](const Sequence* sequence) {
    return sequence->cache.capacity() == sequence->length();
  });
  if (candidates_.empty()) return;
  drafter_->propose(candidates_,
                    draft_budget(std::max(decodes, 1), std::min(free_rows_, free_outputs_)));
  for (Sequence* sequence : candidates_) drop_forbidden_drafts(*sequence);
  if (candidates_.size() == batch_.size()) fill_up_drafts();
  for (Sequence* sequence : candidates_) grow_for_drafts(*sequence);
}

// A graph needs as many drafts from each sequence. Fillers make up the number, where that is cheap.
void Scheduler::fill_up_drafts() {
  GraphShape step{.sequences = static_cast<int>(batch_.size())};
  int rows = 0;
  int room = cache_.most_drafts() / step.sequences;
  for (const Sequence* sequence : batch_) {
    if (sequence->rows() > 1) return;
    step.drafts = std::max(step.drafts, sequence->real_drafts());
    rows += 1 + sequence->real_drafts();
    // They are always rewound, so they may pass the end of a reply.
    room = std::min(room, limits_.max_seq_len - sequence->length());
  }
  const std::optional<GraphShape> graph = graphs_.covering(step);
  if (step.drafts == 0 || !graph || graph->drafts > room) return;
  if (cost_.seconds(graph->rows()) > (1 + kGraphGain) * cost_.seconds(rows)) return;
  for (Sequence* sequence : batch_) {
    sequence->fillers = graph->drafts - sequence->real_drafts();
    sequence->drafts.resize(graph->drafts, sequence->tokens.back());
  }
}

// Drafts are never worth pausing another sequence for.
void Scheduler::grow_for_drafts(Sequence& sequence) {
  if (sequence.drafts.empty()) return;
  cache_.undo_grow(sequence.cache);
  int count = static_cast<int>(sequence.drafts.size());
  for (; !cache_.grow(sequence.cache, sequence.length() + count, count); count /= 2) {
    WEFT_ASSERT(count > 0);
  }
  sequence.fillers = std::max(0, count - sequence.real_drafts());
  sequence.drafts.resize(count);
}

std::span<Sequence* const> Scheduler::plan_step(bool with_drafts) {
  batch_.clear();
  free_rows_ = limits_.max_rows;
  free_outputs_ = limits_.max_outputs;
  while (batch_.empty() && !(running_.empty() && waiting_.empty())) {
    admit();
    plan_decodes();
    const int decodes = static_cast<int>(batch_.size());
    plan_prefills();
    while (batch_.empty() && !running_.empty()) {
      preempt_last();
      plan_prefills();
    }
    if (with_drafts) plan_drafts(decodes);
  }
  return batch_;
}

}  // namespace weft
