#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "text/tokenizer/spec.h"

namespace weft {

// Each token's spelling and kind, and an index by spelling. A few flat arrays, to load quickly.
class Vocabulary {
 public:
  explicit Vocabulary(std::span<const TokenSpec> tokens);

  int size() const { return static_cast<int>(kinds_.size()); }
  bool contains(TokenId id) const { return id >= 0 && id < size(); }

  // These two need an id that it contains.
  TokenKind kind(TokenId id) const { return kinds_[id]; }
  std::string_view text(TokenId id) const {
    return {texts_.data() + offsets_[id], offsets_[id + 1] - offsets_[id]};
  }

  // kNoToken if there is none. Of two tokens with one spelling, the first.
  TokenId find(std::string_view spelling) const;

  // As find, for up to kBatchSize at once. Quicker, since their cache misses overlap.
  static constexpr size_t kBatchSize = 96;
  void find_batch(std::span<const std::string_view> spellings, std::span<TokenId> ids) const;

 private:
  struct Slot {
    uint32_t hash = 0;
    TokenId id = kNoToken;
  };

  // The slot that holds a spelling, or the free one where it would go.
  size_t probe(std::string_view spelling, uint32_t hash) const;

  std::string texts_;
  std::vector<uint32_t> offsets_;
  std::vector<TokenKind> kinds_;
  std::vector<Slot> slots_;  // Open addressing; a power of two, at most half full.
};

}  // namespace weft
