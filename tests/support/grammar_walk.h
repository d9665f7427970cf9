#pragma once

#include <algorithm>
#include <bit>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

#include "sampling/constraint.h"
#include "support/random.h"
#include "text/tokenizer.h"

namespace weft {

// Writes random replies under a constraint, as a model would that has no idea what is wanted.
class GrammarWalker {
 public:
  // Now and then it tries to write one of `phrases`, which chance alone would not come upon.
  GrammarWalker(const Tokenizer& tokenizer, TokenId end, const std::vector<std::string>& phrases)
      : tokenizer_(&tokenizer), end_(end), mask_((tokenizer.size() + 31) / 32) {
    for (TokenId token = 0; token < tokenizer.size(); ++token) {
      if (tokenizer.piece(token).size() == 1) bytes_.push_back(token);
    }
    for (const std::string& phrase : phrases) phrases_.push_back(tokenizer.encode(phrase));
  }

  // Without its end token. Absent if it has not ended within `most` tokens.
  std::optional<std::vector<TokenId>> walk(Constraint& constraint, size_t most) {
    std::vector<TokenId> reply;
    while (reply.size() < most) {
      constraint.fill(mask_);
      if (!constraint.failure().empty()) throw std::runtime_error(constraint.failure());
      if (!phrases_.empty() && random_.between(0, 1) == 0 && try_phrase(constraint, reply))
        continue;
      const TokenId token = pick();
      reply.push_back(token);
      if (!constraint.accept(token)) {
        throw std::logic_error("the mask wrongly allowed token " + std::to_string(token) +
                               ", the last of: " + tokenizer_->decode(reply) +
                               constraint.failure());
      }
      if (token == end_) return std::vector(reply.begin(), reply.end() - 1);
    }
    return std::nullopt;
  }

 private:
  template <class T>
  const T& one_of(const std::vector<T>& items) {
    return items[random_.between(0, static_cast<int>(items.size()) - 1)];
  }

  bool is_allowed(TokenId token) const { return (mask_[token / 32] >> token % 32 & 1) != 0; }

  bool try_phrase(Constraint& constraint, std::vector<TokenId>& reply) {
    const std::vector<TokenId>& phrase = one_of(phrases_);
    int taken = 0;
    while (taken < std::ssize(phrase) && constraint.accept(phrase[taken])) ++taken;
    if ((taken > 0) != is_allowed(phrase[0])) throw std::logic_error("the mask and accept differ");
    if (taken < std::ssize(phrase)) {
      constraint.rewind(taken);
      return false;
    }
    reply.insert(reply.end(), phrase.begin(), phrase.end());
    return true;
  }

  TokenId pick() {
    if (is_allowed(end_) && random_.between(0, 3) == 0) return end_;
    if (random_.between(0, 3) > 0) {
      std::vector<TokenId> allowed = bytes_;
      std::erase_if(allowed, [&](TokenId token) { return !is_allowed(token); });
      if (!allowed.empty()) return one_of(allowed);
    }
    size_t word = random_.bits() % mask_.size();
    while (mask_[word] == 0) word = (word + 1) % mask_.size();
    const int turn = random_.between(0, 31);
    return static_cast<TokenId>(word * 32 +
                                (std::countr_zero(std::rotr(mask_[word], turn)) + turn) % 32);
  }

  Random random_{1};
  const Tokenizer* tokenizer_;
  TokenId end_;
  std::vector<uint32_t> mask_;
  std::vector<TokenId> bytes_;
  std::vector<std::vector<TokenId>> phrases_;
};

}  // namespace weft
