#pragma once

#include <algorithm>
#include <vector>

#include "sampling/constraint.h"

namespace weft {

// Rules out the end tokens until a reply has some number of tokens.
class MinLength : public Constraint {
 public:
  MinLength(int tokens, std::vector<TokenId> end_tokens)
      : missing_(tokens), end_tokens_(std::move(end_tokens)) {}

  std::unique_ptr<Constraint> clone() const override { return std::make_unique<MinLength>(*this); }

  bool accept(TokenId token) override {
    if (missing_ > 0 && std::ranges::count(end_tokens_, token) > 0) return false;
    --missing_;
    return true;
  }

  void rewind(int tokens) override { missing_ += tokens; }

  bool fill(std::span<uint32_t> mask) override {
    if (missing_ <= 0) return false;
    std::ranges::fill(mask, ~uint32_t{0});
    for (const TokenId token : end_tokens_) {
      if (token / 32 < std::ssize(mask)) mask[token / 32] &= ~(uint32_t{1} << token % 32);
    }
    return true;
  }

 private:
  int missing_;
  std::vector<TokenId> end_tokens_;
};

}  // namespace weft
