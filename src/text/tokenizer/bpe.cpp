#include "text/tokenizer/bpe.h"

#include <algorithm>
#include <bit>
#include <functional>

#include "base/error.h"
#include "text/tokenizer/byte_alphabet.h"
#include "text/utf8.h"

namespace weft {
namespace {

// Up to here, looking at every pair after each merge is quicker than keeping a queue.
constexpr size_t kMaxScannedSymbols = 48;

size_t byte_index(char byte) { return static_cast<unsigned char>(byte); }

// An integer that falls as the score rises.
uint32_t rank_of_score(double score) {
  const auto bits = std::bit_cast<uint32_t>(static_cast<float>(score) + 0.0F);  // -0 becomes 0.
  return bits >> 31 ? bits : 0x7fffffff - bits;
}

}  // namespace

Bpe::Bpe(const TokenizerSpec& spec, const Vocabulary& vocabulary)
    : vocabulary_(vocabulary),
      merges_(spec.merges, vocabulary),
      byte_level_(spec.byte_level),
      ignore_merges_(spec.ignore_merges),
      fuse_unknown_(spec.fuse_unknown),
      unknown_(spec.unknown) {
  score_ranks_.resize(spec.scores.size());
  std::ranges::transform(spec.scores, score_ranks_.begin(), rank_of_score);

  for (int value = 0; value < 256; ++value) {
    const std::string byte(1, static_cast<char>(value));
    std::string letter;
    append_spelling(letter, byte);
    single_byte_tokens_[value] = find_text_token(byte_level_ ? letter : byte);
    fallback_tokens_[value] =
        spec.byte_fallback ? vocabulary.find(fmt::format("<0x{:02X}>", value)) : kNoToken;
  }

  if (byte_level_) return;
  space_token_ = find_text_token(kSpaceSymbol);
  for (TokenId id = 0; id < vocabulary.size(); ++id) {
    const std::string_view text = vocabulary.text(id);
    for (size_t at = text.find(kSpaceSymbol, 1); at != std::string_view::npos;
         at = text.find(kSpaceSymbol, at + 1)) {
      joins_space_.set(byte_index(text[at - 1]));
    }
  }
}

std::span<const Bpe::Token> Bpe::encode(std::string_view word, Scratch& scratch) const {
  if (word.size() > INT32_MAX) fail("the text has a word of {} bytes; split it up", word.size());
  const auto size = static_cast<uint32_t>(word.size());
  std::vector<Symbol>& symbols = scratch.symbols_;
  scratch.tokens_.clear();

  if (const TokenId whole = find_whole_word(word, scratch); whole != kNoToken) {
    scratch.tokens_.push_back({whole, size});
    return scratch.tokens_;
  }

  for (uint32_t begin = 0, end = 0; begin < size; begin = end) {
    end = begin + (byte_level_ ? 1 : character_at(word, begin).length);
    const std::string_view unit = word.substr(begin, end - begin);
    const TokenId id =
        unit.size() == 1 ? single_byte_tokens_[byte_index(unit[0])] : find_text_token(unit);
    // As in Hugging Face's library, what the vocabulary has no way to express is left out.
    if (id == kNoToken && !unknown_ && !has_byte_tokens(unit)) continue;

    if (id == space_token_ && id != kNoToken && !symbols.empty() &&
        !joins_space_[byte_index(word[symbols.back().end - 1])]) {
      merge_and_emit(word, scratch);
    }
    const auto index = static_cast<int32_t>(symbols.size());
    symbols.push_back({id, begin, end, index - 1, index + 1, {}});
  }
  if (!symbols.empty()) merge_and_emit(word, scratch);
  return scratch.tokens_;
}

TokenId Bpe::find_text_token(std::string_view spelling) const {
  const TokenId id = vocabulary_.find(spelling);
  return id != kNoToken && vocabulary_.kind(id) == TokenKind::kNormal ? id : kNoToken;
}

TokenId Bpe::find_whole_word(std::string_view word, Scratch& scratch) const {
  if (!ignore_merges_) return kNoToken;
  if (!byte_level_) return find_text_token(word);
  scratch.spelling_.clear();
  append_spelling(scratch.spelling_, word);
  return find_text_token(scratch.spelling_);
}

bool Bpe::has_byte_tokens(std::string_view character) const {
  return std::ranges::all_of(
      character, [&](char byte) { return fallback_tokens_[byte_index(byte)] != kNoToken; });
}

void Bpe::merge_and_emit(std::string_view word, Scratch& scratch) const {
  std::vector<Symbol>& symbols = scratch.symbols_;
  symbols.back().next = -1;
  for (int32_t i = 0; i < std::ssize(symbols); ++i) rank_pair(word, symbols, i);

  if (symbols.size() <= kMaxScannedSymbols) {
    merge_by_scanning(word, symbols);
  } else {
    merge_by_queue(word, scratch);
  }

  for (int32_t i = 0; i >= 0; i = symbols[i].next) {
    if (symbols[i].id == kNoToken) {
      emit_missing(word, symbols[i], scratch.tokens_);
    } else {
      scratch.tokens_.push_back({symbols[i].id, symbols[i].end});
    }
  }
  symbols.clear();
}

void Bpe::merge_by_scanning(std::string_view word, std::span<Symbol> symbols) const {
  while (true) {
    uint64_t best = UINT64_MAX;
    for (size_t i = 0; i < symbols.size(); ++i) {
      best = std::min(best, uint64_t{symbols[i].with_next.rank} << 32 | i);
    }
    if (best >> 32 == Merge::kNever) return;
    join_pair(word, symbols, static_cast<int32_t>(best));
  }
}

void Bpe::merge_by_queue(std::string_view word, Scratch& scratch) const {
  std::vector<Symbol>& symbols = scratch.symbols_;
  std::vector<uint64_t>& queue = scratch.queue_;
  const auto offer = [&](int32_t left) {
    if (left < 0 || symbols[left].with_next.rank == Merge::kNever) return;
    queue.push_back(uint64_t{symbols[left].with_next.rank} << 32 | left);
    std::ranges::push_heap(queue, std::greater());
  };

  for (int32_t i = 0; i < std::ssize(symbols); ++i) offer(i);
  while (!queue.empty()) {
    std::ranges::pop_heap(queue, std::greater());
    const uint64_t entry = queue.back();
    queue.pop_back();
    const auto left = static_cast<int32_t>(entry);
    if (symbols[left].with_next.rank != entry >> 32) continue;  // The pair has changed since.
    join_pair(word, symbols, left);
    offer(symbols[left].previous);
    offer(left);
  }
}

void Bpe::rank_pair(std::string_view word, std::span<Symbol> symbols, int32_t left) const {
  Symbol& symbol = symbols[left];
  symbol.with_next = {};
  if (symbol.next < 0) return;
  const Symbol& right = symbols[symbol.next];
  if (score_ranks_.empty()) {
    symbol.with_next = merges_.find(symbol.id, right.id);
    return;
  }
  const TokenId joined = find_text_token(word.substr(symbol.begin, right.end - symbol.begin));
  if (joined != kNoToken) symbol.with_next = {score_ranks_[joined], joined};
}

void Bpe::join_pair(std::string_view word, std::span<Symbol> symbols, int32_t left) const {
  Symbol& symbol = symbols[left];
  Symbol& right = symbols[symbol.next];
  symbol.id = symbol.with_next.result;
  symbol.end = right.end;
  symbol.next = right.next;
  right.with_next = {};
  if (symbol.next >= 0) symbols[symbol.next].previous = left;
  if (symbol.previous >= 0) rank_pair(word, symbols, symbol.previous);
  rank_pair(word, symbols, left);
}

void Bpe::emit_missing(std::string_view word, const Symbol& symbol,
                       std::vector<Token>& tokens) const {
  if (has_byte_tokens(word.substr(symbol.begin, symbol.end - symbol.begin))) {
    for (uint32_t i = symbol.begin; i < symbol.end; ++i) {
      tokens.push_back({fallback_tokens_[byte_index(word[i])], i + 1});
    }
  } else if (fuse_unknown_ && !tokens.empty() && tokens.back().id == unknown_) {
    tokens.back().end = symbol.end;
  } else {
    tokens.push_back({*unknown_, symbol.end});
  }
}

}  // namespace weft
