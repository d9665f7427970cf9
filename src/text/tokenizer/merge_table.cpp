#include "text/tokenizer/merge_table.h"

#include <algorithm>
#include <array>
#include <string>

#include "base/error.h"

namespace weft {
namespace {

// The tables are far larger than the cache, so merges go in by batches, fetched ahead.
constexpr size_t kBatchSize = Vocabulary::kBatchSize / 3;

// Three ids for each merge: left, right and result.
std::array<TokenId, 3 * kBatchSize> look_up(std::span<const MergeSpec> merges,
                                            const Vocabulary& vocabulary) {
  std::string joined;
  for (const MergeSpec& merge : merges) joined.append(merge.left).append(merge.right);

  std::array<std::string_view, 3 * kBatchSize> spellings;
  std::string_view rest = joined;
  size_t count = 0;
  for (const auto& [left, right] : merges) {
    spellings[count++] = left;
    spellings[count++] = right;
    spellings[count++] = rest.substr(0, left.size() + right.size());
    rest.remove_prefix(left.size() + right.size());
  }

  std::array<TokenId, 3 * kBatchSize> ids{};
  vocabulary.find_batch(std::span(spellings).first(count), ids);
  for (size_t i = 0; i < count; ++i) {
    if (ids[i] != kNoToken) continue;
    fail("the merge of '{}' and '{}' needs the token '{}', which is not in the vocabulary",
         merges[i / 3].left, merges[i / 3].right, spellings[i]);
  }
  return ids;
}

}  // namespace

MergeTable::MergeTable(std::span<const MergeSpec> merges, const Vocabulary& vocabulary)
    : slots_(2 * merges.size() + 1) {
  for (size_t first = 0; first < merges.size(); first += kBatchSize) {
    const auto batch = merges.subspan(first, std::min(kBatchSize, merges.size() - first));
    const std::array<TokenId, 3 * kBatchSize> ids = look_up(batch, vocabulary);
    for (size_t i = 0; i < batch.size(); ++i) {
      __builtin_prefetch(&slots_[home_of(key_of(ids[3 * i], ids[3 * i + 1]))]);
    }
    for (size_t i = 0; i < batch.size(); ++i) {
      const uint64_t key = key_of(ids[3 * i], ids[3 * i + 1]);
      const TokenId result = ids[3 * i + 2];
      if (vocabulary.kind(result) == TokenKind::kControl) continue;
      slots_[probe(key)] = {key, {static_cast<uint32_t>(first + i), result}};
    }
  }
}

}  // namespace weft
