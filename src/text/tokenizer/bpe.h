#pragma once

#include <array>
#include <bitset>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "text/tokenizer/merge_table.h"
#include "text/tokenizer/vocabulary.h"

namespace weft {

// Byte-pair encoding: starts from a word's bytes or characters, and joins the best-ranked pair,
// leftmost first, until none is left. Takes O(n log n). Never spells out a control token.
class Bpe {
 public:
  struct Token {
    TokenId id;
    uint32_t end;  // In the word.
  };

  // One caller's memory, kept from word to word.
  class Scratch {
    friend class Bpe;

    struct Symbol {
      TokenId id;  // kNoToken for a character that the vocabulary lacks.
      uint32_t begin;
      uint32_t end;
      int32_t previous;  // -1 at either end.
      int32_t next;
      Merge with_next;
    };

    std::vector<Symbol> symbols_;
    std::vector<uint64_t> queue_;
    std::vector<Token> tokens_;
    std::string spelling_;
  };

  // The vocabulary must outlive this.
  Bpe(const TokenizerSpec& spec, const Vocabulary& vocabulary);

  // The result lasts until `scratch` is next used.
  std::span<const Token> encode(std::string_view word, Scratch& scratch) const;

 private:
  using Symbol = Scratch::Symbol;

  TokenId find_text_token(std::string_view spelling) const;
  TokenId find_whole_word(std::string_view word, Scratch& scratch) const;
  bool has_byte_tokens(std::string_view character) const;

  void merge_and_emit(std::string_view word, Scratch& scratch) const;
  void merge_by_scanning(std::string_view word, std::span<Symbol> symbols) const;
  void merge_by_queue(std::string_view word, Scratch& scratch) const;
  void rank_pair(std::string_view word, std::span<Symbol> symbols, int32_t left) const;
  void join_pair(std::string_view word, std::span<Symbol> symbols, int32_t left) const;
  void emit_missing(std::string_view word, const Symbol& symbol, std::vector<Token>& tokens) const;

  const Vocabulary& vocabulary_;
  MergeTable merges_;
  std::vector<uint32_t> score_ranks_;  // By id, when scores take the place of merges.
  bool byte_level_;
  bool ignore_merges_;
  bool fuse_unknown_;
  std::optional<TokenId> unknown_;
  std::array<TokenId, 256> single_byte_tokens_;
  std::array<TokenId, 256> fallback_tokens_;

  // SentencePiece hands over a whole text as one word. It can be cut before a space, and merged
  // in short runs, wherever no token has the previous byte before a space.
  TokenId space_token_ = kNoToken;
  std::bitset<256> joins_space_;
};

}  // namespace weft
