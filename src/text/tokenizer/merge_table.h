#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "text/tokenizer/vocabulary.h"

namespace weft {

struct Merge {
  static constexpr uint32_t kNever = UINT32_MAX;

  uint32_t rank = kNever;  // The lowest goes first.
  TokenId result = kNoToken;
};

// Which pairs of tokens join. It leaves out merges that would make a control token.
class MergeTable {
 public:
  MergeTable(std::span<const MergeSpec> merges, const Vocabulary& vocabulary);

  Merge find(TokenId left, TokenId right) const { return slots_[probe(key_of(left, right))].merge; }

 private:
  struct Slot {
    uint64_t key = 0;
    Merge merge;
  };

  static uint64_t key_of(TokenId left, TokenId right) {
    return uint64_t{static_cast<uint32_t>(left)} << 32 | static_cast<uint32_t>(right);
  }

  size_t home_of(uint64_t key) const {
    return (key * 0x9e3779b97f4a7c15 >> 32) * slots_.size() >> 32;
  }

  // The slot that holds a pair, or the free one where it would go.
  size_t probe(uint64_t key) const {
    size_t i = home_of(key);
    while (slots_[i].key != key && slots_[i].merge.rank != Merge::kNever) {
      if (++i == slots_.size()) i = 0;
    }
    return i;
  }

  std::vector<Slot> slots_;  // Open addressing, at most half full.
};

}  // namespace weft
