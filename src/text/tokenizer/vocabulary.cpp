#include "text/tokenizer/vocabulary.h"

#include <algorithm>
#include <array>
#include <bit>
#include <functional>

#include "base/error.h"

namespace weft {
namespace {

uint32_t hash_of(std::string_view spelling) { return std::hash<std::string_view>()(spelling); }

}  // namespace

Vocabulary::Vocabulary(std::span<const TokenSpec> tokens)
    : slots_(std::bit_ceil(2 * tokens.size())) {
  if (tokens.empty()) fail("the vocabulary is empty");
  size_t total = 0;
  for (const TokenSpec& token : tokens) total += token.text.size();
  if (total > UINT32_MAX) fail("the vocabulary holds {} bytes of text; the limit is 4 GiB", total);

  texts_.reserve(total);
  kinds_.reserve(tokens.size());
  offsets_.reserve(tokens.size() + 1);
  offsets_.push_back(0);
  for (const TokenSpec& token : tokens) {
    if (token.kind != TokenKind::kUnused) texts_ += token.text;
    offsets_.push_back(texts_.size());
    kinds_.push_back(token.kind);
  }

  for (TokenId id = 0; id < size(); ++id) {
    if (text(id).empty()) continue;
    const uint32_t hash = hash_of(text(id));
    Slot& slot = slots_[probe(text(id), hash)];
    if (slot.id == kNoToken) slot = {hash, id};
  }
}

TokenId Vocabulary::find(std::string_view spelling) const {
  return slots_[probe(spelling, hash_of(spelling))].id;
}

void Vocabulary::find_batch(std::span<const std::string_view> spellings,
                            std::span<TokenId> ids) const {
  const size_t mask = slots_.size() - 1;
  std::array<uint32_t, kBatchSize> hashes{};
  for (size_t i = 0; i < spellings.size(); ++i) {
    hashes[i] = hash_of(spellings[i]);
    __builtin_prefetch(&slots_[hashes[i] & mask]);
  }
  for (size_t i = 0; i < spellings.size(); ++i) {
    const TokenId likely = std::max(slots_[hashes[i] & mask].id, 0);
    __builtin_prefetch(texts_.data() + offsets_[likely]);
  }
  for (size_t i = 0; i < spellings.size(); ++i) ids[i] = slots_[probe(spellings[i], hashes[i])].id;
}

size_t Vocabulary::probe(std::string_view spelling, uint32_t hash) const {
  const size_t mask = slots_.size() - 1;
  for (size_t i = hash & mask;; i = (i + 1) & mask) {
    const Slot& slot = slots_[i];
    if (slot.id == kNoToken || (slot.hash == hash && text(slot.id) == spelling)) return i;
  }
}

}  // namespace weft
