#include "grammar/grammar_vocabulary.h"

#include <algorithm>

namespace weft {

GrammarVocabulary make_grammar_vocabulary(const Tokenizer& tokenizer, int size,
                                          const std::vector<TokenId>& end_tokens,
                                          const std::map<std::string, TokenId>& marker_tokens) {
  GrammarVocabulary vocabulary;
  vocabulary.pieces.resize(size);
  for (TokenId token = 0; token < std::min(size, tokenizer.size()); ++token) {
    const std::string_view piece = tokenizer.piece(token);
    const bool is_text = !tokenizer.is_control(token) && piece.find(kEndPiece) == piece.npos;
    if (is_text) vocabulary.pieces[token] = piece;
  }
  for (const auto& [marker, token] : marker_tokens) {
    if (token < size) vocabulary.pieces[token] = kMarkerPiece;
  }
  for (const TokenId token : end_tokens) {
    if (token < 0 || token >= size) continue;
    vocabulary.pieces[token] = kEndPiece;
    vocabulary.end_tokens.push_back(token);
  }
  return vocabulary;
}

std::string pack_vocabulary(const GrammarVocabulary& vocabulary) {
  Packer packer;
  packer.put(vocabulary.pieces.size());
  for (const std::string& piece : vocabulary.pieces) packer.put_list(piece);
  packer.put_list(vocabulary.end_tokens);
  return packer.take();
}

GrammarVocabulary unpack_vocabulary(Unpacker& unpacker) {
  GrammarVocabulary vocabulary;
  vocabulary.pieces.resize(unpacker.get<size_t>());
  for (std::string& piece : vocabulary.pieces) piece = unpacker.get_list<std::string>();
  vocabulary.end_tokens = unpacker.get_list<std::vector<TokenId>>();
  return vocabulary;
}

}  // namespace weft
