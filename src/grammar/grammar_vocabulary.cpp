#include "grammar/grammar_vocabulary.h"

#include <cstring>

namespace weft {
namespace {

void put_count(std::string& bytes, size_t count) {
  const auto word = static_cast<uint32_t>(count);
  bytes.append(reinterpret_cast<const char*>(&word), sizeof word);
}

std::string_view take_bytes(std::string_view& bytes, size_t count) {
  const std::string_view taken = bytes.substr(0, count);
  bytes.remove_prefix(taken.size());
  return taken;
}

uint32_t take_count(std::string_view& bytes) {
  uint32_t word = 0;
  const std::string_view taken = take_bytes(bytes, sizeof word);
  std::memcpy(&word, taken.data(), taken.size());
  return word;
}

}  // namespace

GrammarVocabulary make_grammar_vocabulary(const Tokenizer& tokenizer, int size,
                                          const std::vector<TokenId>& end_tokens,
                                          const std::map<std::string, TokenId>& marker_tokens) {
  GrammarVocabulary vocabulary;
  vocabulary.pieces.resize(size);
  for (TokenId token = 0; token < std::min(size, tokenizer.size()); ++token) {
    if (!tokenizer.is_control(token)) vocabulary.pieces[token] = tokenizer.piece(token);
  }
  for (const auto& [marker, token] : marker_tokens) {
    if (token < size) vocabulary.pieces[token] = GrammarVocabulary::kMarkerPiece;
  }
  for (const TokenId token : end_tokens) {
    if (token < 0 || token >= size) continue;
    vocabulary.pieces[token] = GrammarVocabulary::kMarkerPiece;
    vocabulary.end_tokens.push_back(token);
  }
  return vocabulary;
}

std::string write_vocabulary(const GrammarVocabulary& vocabulary) {
  std::string bytes;
  put_count(bytes, vocabulary.pieces.size());
  for (const std::string& piece : vocabulary.pieces) {
    put_count(bytes, piece.size());
    bytes += piece;
  }
  put_count(bytes, vocabulary.end_tokens.size());
  for (const TokenId token : vocabulary.end_tokens) put_count(bytes, token);
  return bytes;
}

GrammarVocabulary read_vocabulary(std::string_view& bytes) {
  GrammarVocabulary vocabulary;
  vocabulary.pieces.resize(take_count(bytes));
  for (std::string& piece : vocabulary.pieces) piece = take_bytes(bytes, take_count(bytes));
  vocabulary.end_tokens.resize(take_count(bytes));
  for (TokenId& token : vocabulary.end_tokens) token = static_cast<TokenId>(take_count(bytes));
  return vocabulary;
}

}  // namespace weft
