#include "engine/model_drafter.h"

#include "sampling/draft_length.h"

namespace weft {
namespace {

constexpr double kHopedAcceptance = 0.8;
constexpr double kLearningRate = 0.08;
// Without drafts nothing is learnt, so a poor record is slowly forgiven.
constexpr double kHopeRate = 0.01;
constexpr uint64_t kMostPatience = 1024;

}  // namespace

// Takes in what the target made of the last drafts, and rewinds the rejected ones.
ModelDrafter::Shadow& ModelDrafter::follow(const Sequence& sequence) {
  const auto [place, is_new] = shadows_.try_emplace(&sequence);
  Shadow& shadow = place->second;
  Sequence& own = shadow.own;
  const Tokens added = Tokens(sequence.tokens).subspan(own.tokens.size());
  const int vocabulary = runner_.plan().spec.vocabulary;
  if (is_new) {
    own.sampling = sequence.sampling;
    own.salt = sequence.salt;
    own.forks = sequence.forks;
    shadow.acceptance = kHopedAcceptance;
    shadow.usable = own.sampling.edits_only_below(vocabulary);
  } else {
    for (const TokenId token : added) own.sampling.record(token);
  }
  shadow.usable &= std::ranges::all_of(added, [&](TokenId token) { return token < vocabulary; });

  const int agreed = std::ranges::mismatch(own.drafts, added).in1 - own.drafts.begin();
  const int judged = std::min<int>({agreed + 1, int(own.drafts.size()), int(added.size())});
  for (int i = 0; i < judged; ++i) {
    shadow.acceptance += kLearningRate * ((i < agreed ? 1 : 0) - shadow.acceptance);
  }
  if (judged == 0) shadow.acceptance += kHopeRate * (kHopedAcceptance - shadow.acceptance);

  const int history =
      std::min({own.cache.capacity(), own.length() + agreed, sequence.length() - 1});
  own.tokens.insert(own.tokens.end(), added.begin(), added.end());
  own.drafts.clear();
  own.next_output = own.length();
  if (own.cache.is_open()) runner_.cache().commit(own.cache, own.tokens, history);
  return shadow;
}

// Gives the first round as many of the tokens not yet computed as `rows` allows.
bool ModelDrafter::grow_to_end(Shadow& shadow, int& rows) {
  KvCache& cache = runner_.cache();
  Sequence& own = shadow.own;
  const Prompt prompt{Tokens(own.tokens).first(own.length() - 1), own.salt, own.forks};
  if (!own.cache.is_open() && !cache.open(own.cache, prompt, own.length())) return false;
  for (int count = std::min(own.length() - own.cache.history(), rows); count > 0; count /= 2) {
    if (!cache.grow(own.cache, own.cache.history() + count)) continue;
    rows -= count;
    return true;
  }
  // Its memory may let another go on.
  if (rows > 0) cache.close(own.cache, own.tokens);
  return false;
}

void ModelDrafter::run_round() {
  const Token* chosen = runner_.run(batch_).data();
  cost_.observe(runner_.rows(), runner_.device_seconds());
  std::erase_if(batch_, [&](Sequence* own) {
    const TokenId token = own->outputs() > 0 ? chosen++->id : kNoToken;
    if (own->drafts.empty()) runner_.cache().commit(own->cache, own->tokens, own->cache.capacity());
    if (token == kNoToken || token >= target_vocabulary_) return true;
    own->drafts.push_back(token);
    return false;
  });
}

// The cost is learnt only by drafting, so one slow round must not rule drafts out for good. It is
// measured afresh, ever less often.
void ModelDrafter::count_idle_step() {
  if (++idle_steps_ < patience_) return;
  cost_ = first_cost_;
  idle_steps_ = 0;
  patience_ = std::min(2 * patience_, kMostPatience);
}

void ModelDrafter::propose(std::span<Sequence* const> sequences, DraftBudget budget) {
  const int count = static_cast<int>(sequences.size());
  const double draft_seconds = cost_.has_scale() ? cost_.seconds(count) / count : 0;
  const double price = (budget.row_seconds + draft_seconds) / budget.token_seconds;
  int rows = runner_.plan().limits.max_rows;
  batch_.clear();
  for (const Sequence* sequence : sequences) {
    // Reading a prompt twice would hold up its first token.
    if (sequence->rows() > 1) continue;
    Shadow& shadow = follow(*sequence);
    const int room = runner_.plan().limits.max_seq_len - sequence->length();
    const int limit = shadow.usable ? std::clamp(room, 0, budget.limit(*sequence)) : 0;
    chances_.assign(limit, shadow.acceptance);
    const int wanted = worthwhile_drafts(chances_, price);
    shadow.own.max_length = sequence->length() + wanted;
    if (wanted == 0 || !grow_to_end(shadow, rows)) continue;
    budget.rows -= wanted;
    batch_.push_back(&shadow.own);
  }

  if (batch_.empty()) count_idle_step();
  while (!batch_.empty()) {
    idle_steps_ = 0;
    run_round();
    std::erase_if(batch_, [&](Sequence* own) {
      const int drafts = static_cast<int>(own->drafts.size());
      const int capacity = own->length() + drafts;
      return capacity == own->max_length || !runner_.cache().grow(own->cache, capacity, drafts);
    });
  }
  for (Sequence* sequence : sequences) {
    if (sequence->rows() == 1) sequence->drafts = shadows_.at(sequence).own.drafts;
  }
}

void ModelDrafter::forget(const Sequence& sequence) {
  const auto found = shadows_.find(&sequence);
  if (found == shadows_.end()) return;
  Sequence& own = found->second.own;
  if (own.cache.is_open()) runner_.cache().close(own.cache, own.tokens);
  shadows_.erase(found);
}

}  // namespace weft
