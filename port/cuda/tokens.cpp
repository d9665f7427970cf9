#include "cuda/tokens.h"

#include <clang/Basic/LangOptions.h>
#include <clang/Lex/Lexer.h>

#include <algorithm>

namespace weft::port {
namespace {

Token::Kind kind_of(const clang::Token& token) {
  if (token.is(clang::tok::raw_identifier)) return Token::Kind::Word;
  if (token.is(clang::tok::numeric_constant)) return Token::Kind::Number;
  return token.is(clang::tok::string_literal) ? Token::Kind::String : Token::Kind::Other;
}

int nesting(const Token& token) {
  if (token.text.size() != 1) return 0;
  switch (token.text[0]) {
    case '(':
    case '[':
    case '{': return 1;
    case ')':
    case ']':
    case '}': return -1;
    default: return 0;
  }
}

}  // namespace

Tokens::Tokens(const std::string& text) : text_(text) {
  clang::LangOptions language;
  language.CPlusPlus = language.CPlusPlus11 = language.CPlusPlus14 = language.CPlusPlus17 = true;
  language.CUDA = language.LineComment = language.RawStringLiterals = true;
  clang::Lexer lexer({}, language, text.data(), text.data(), text.data() + text.size());
  int directives = 0;
  int directive = 0;
  clang::Token token{};
  for (lexer.LexFromRawLexer(token); token.isNot(clang::tok::eof); lexer.LexFromRawLexer(token)) {
    if (token.isAtStartOfLine()) directive = token.is(clang::tok::hash) ? ++directives : 0;
    const size_t end = lexer.getBufferLocation() - text.data();
    std::string_view spelling = text_.substr(end - token.getLength(), token.getLength());
    while (spelling.starts_with("\\\n") || spelling.starts_with("\\\r\n")) {
      spelling.remove_prefix(spelling.find('\n') + 1);
    }
    tokens_.push_back({kind_of(token), spelling, end - spelling.size(), directive});
  }
  end_.offset = text.size();
}

size_t Tokens::index_at(size_t offset) const {
  return std::ranges::lower_bound(tokens_, offset, {}, &Token::offset) - tokens_.begin();
}

size_t Tokens::partner(size_t bracket) const {
  const int step = nesting((*this)[bracket]);
  const int directive = (*this)[bracket].directive;
  int depth = 0;
  for (size_t at = bracket; step != 0 && at < size(); at += step) {
    if (directive != 0 && tokens_[at].directive != directive) break;
    depth += nesting(tokens_[at]);
    if (depth == 0) return at;
  }
  return kNone;
}

size_t Tokens::find(size_t from, std::initializer_list<std::string_view> wanted) const {
  const int directive = (*this)[from].directive;
  int depth = 0;
  for (size_t at = from; at < size() && depth >= 0; ++at) {
    if (directive != 0 && tokens_[at].directive != directive) break;
    if (depth == 0 && is_one_of(tokens_[at].text, wanted)) return at;
    depth += nesting(tokens_[at]);
  }
  return kNone;
}

std::string Tokens::text(size_t first, size_t last) const {
  if (first > last || last >= size()) return {};
  const Span part = span(first, last);
  return std::string(text_.substr(part.begin, part.end - part.begin));
}

bool is_one_of(std::string_view word, std::initializer_list<std::string_view> words) {
  return std::ranges::find(words, word) != words.end();
}

}  // namespace weft::port
