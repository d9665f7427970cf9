#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "grammar/packing.h"
#include "text/tokenizer.h"

namespace weft {

// Grammars have U+0001 for themselves. An end token is spelled so, which lets a grammar say where
// it comes. A marker's second byte is in no character class, so it comes only where a grammar names
// it.
inline constexpr std::string_view kEndPiece = "\x01";
inline constexpr std::string_view kMarkerPiece = "\x01\xff";

// A model's tokens as grammars see them. Other control tokens have no piece, and never come.
struct GrammarVocabulary {
  std::vector<std::string> pieces;
  std::vector<TokenId> end_tokens;
};

GrammarVocabulary make_grammar_vocabulary(const Tokenizer& tokenizer, int size,
                                          const std::vector<TokenId>& end_tokens,
                                          const std::map<std::string, TokenId>& marker_tokens);

std::string pack_vocabulary(const GrammarVocabulary& vocabulary);
GrammarVocabulary unpack_vocabulary(Unpacker& unpacker);

}  // namespace weft
