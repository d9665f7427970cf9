#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "text/tokenizer.h"

namespace weft {

// A model's tokens as grammars see them. A marker or end token has a piece that no text matches, so
// it comes only where a grammar names it. Other control tokens have none, and never come.
struct GrammarVocabulary {
  // No character class takes the second byte, and free text is kept from the first.
  static constexpr std::string_view kMarkerPiece = "\x01\xff";

  std::vector<std::string> pieces;
  std::vector<TokenId> end_tokens;
};

GrammarVocabulary make_grammar_vocabulary(const Tokenizer& tokenizer, int size,
                                          const std::vector<TokenId>& end_tokens,
                                          const std::map<std::string, TokenId>& marker_tokens);

// For another process of the same program. Reading takes it off the front of `bytes`.
std::string write_vocabulary(const GrammarVocabulary& vocabulary);
GrammarVocabulary read_vocabulary(std::string_view& bytes);

}  // namespace weft
