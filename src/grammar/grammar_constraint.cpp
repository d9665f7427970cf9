#include "grammar/grammar_constraint.h"

#include <xgrammar/matcher.h>

#include <algorithm>
#include <atomic>
#include <optional>
#include <utility>

#include "grammar/work_limit.h"

namespace weft {
namespace {

constexpr int kMostShares = 25;

// What is left to the replies of one request.
struct Allowance {
  const GrammarLimits limits;
  std::atomic<double> seconds = limits.burst_seconds;
  std::atomic<int64_t> bytes = static_cast<int64_t>(limits.match_bytes);
  std::atomic<int> replies = 0;  // That have begun and not ended.
};

class GrammarConstraint final : public Constraint {
 public:
  GrammarConstraint(const xgrammar::CompiledGrammar& grammar, std::shared_ptr<Allowance> allowance)
      : grammar_(grammar), allowance_(std::move(allowance)) {}
  ~GrammarConstraint() override {
    allowance_->bytes += bytes_;
    if (has_begun_) --allowance_->replies;
  }

  std::unique_ptr<Constraint> clone() const override {
    auto copy = std::make_unique<GrammarConstraint>(grammar_, allowance_);
    if (matcher_) copy->matcher_ = matcher_->Fork();
    copy->failure_ = failure_;
    return copy;
  }

  bool accept(TokenId token) override {
    bool is_accepted = false;
    work([&] {
      is_accepted = !matcher_->IsTerminated() && is_known(token) && matcher_->AcceptToken(token);
    });
    return is_accepted;
  }

  void rewind(int tokens) override {
    work([&] { matcher_->Rollback(tokens); });
  }

  bool fill(std::span<uint32_t> mask) override {
    const GrammarLimits& limits = allowance_->limits;
    if (!std::exchange(has_begun_, true)) ++allowance_->replies;
    std::ranges::fill(mask, 0);
    work([&] {
      if (matcher_->IsTerminated()) return;
      auto words = static_cast<int64_t>(mask.size());
      DLTensor tensor{.data = mask.data(),
                      .device = {kDLCPU, 0},
                      .ndim = 1,
                      .dtype = xgrammar::GetBitmaskDLType(),
                      .shape = &words};
      matcher_->FillNextTokenBitmask(&tensor);
      const int last_bits = grammar_.GetTokenizerInfo().GetVocabSize() % 32;
      if (last_bits > 0) mask.back() &= (1U << last_bits) - 1;  // It may set those past the end.
    });
    if (matcher_) {
      const double share = limits.mask_seconds / std::min<int>(allowance_->replies, kMostShares);
      allowance_->seconds = std::min(allowance_->seconds + share, limits.burst_seconds);
      if (!matcher_->IsTerminated() && std::ranges::count(mask, 0U) == std::ssize(mask)) {
        give_up("the grammar has reached a point where no token of this model can follow");
      }
    }
    if (!matcher_) std::ranges::fill(mask, 0);
    return true;
  }

  std::string failure() const override { return failure_; }

 private:
  // XGrammar would print a warning for any other, and a draft may be anything.
  bool is_known(TokenId token) const {
    const xgrammar::TokenizerInfo vocabulary = grammar_.GetTokenizerInfo();
    const std::vector<std::string>& pieces = vocabulary.GetDecodedVocab();
    return token >= 0 && token < std::ssize(pieces) && !pieces[token].empty();
  }

  template <class Action>
  void work(Action action) {
    if (!failure_.empty()) return;
    const int64_t room = std::max<int64_t>(allowance_->bytes + bytes_, 0);
    WorkLimit limit(allowance_->seconds, room);
    try {
      if (allowance_->seconds < 0) throw WorkLimit::Exceeded();
      if (!matcher_) matcher_.emplace(grammar_);
      action();
      const int64_t growth = static_cast<int64_t>(limit.largest_allocation()) - bytes_;
      if (growth > 0) {
        bytes_ += growth;
        allowance_->bytes -= growth;
      }
    } catch (const std::bad_alloc&) {
      give_up("the grammar is too costly to follow: the reply so far can be read in too many ways");
    } catch (const std::exception& error) {
      give_up(std::string("the grammar cannot be followed: ") + error.what());
    }
    allowance_->seconds -= limit.seconds_used();
  }

  void give_up(std::string reason) {
    matcher_.reset();
    failure_ = std::move(reason);
  }

  xgrammar::CompiledGrammar grammar_;
  std::shared_ptr<Allowance> allowance_;
  std::optional<xgrammar::GrammarMatcher> matcher_;  // Made at first use, since even that is work.
  int64_t bytes_ = 0;                                // Taken from the allowance.
  bool has_begun_ = false;
  std::string failure_;
};

}  // namespace

std::unique_ptr<Constraint> make_grammar_constraint(const xgrammar::CompiledGrammar& grammar,
                                                    const GrammarLimits& limits) {
  return std::make_unique<GrammarConstraint>(grammar, std::make_shared<Allowance>(limits));
}

}  // namespace weft
