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

std::string_view Tokens::gap_before(size_t index) const {
  const size_t begin = index == 0 ? 0 : (*this)[index - 1].end();
  return text_.substr(begin, (*this)[index].offset - begin);
}

std::string lost_comments(const Tokens& tokens, Span span, std::string_view replacement,
                          std::string_view line_break) {
  std::string lost;
  for (size_t at = tokens.index_at(span.begin) + 1; tokens[at].offset < span.end; ++at) {
    std::string_view gap = tokens.gap_before(at);
    for (size_t start = gap.find('/'); start != gap.npos; start = gap.find('/')) {
      gap.remove_prefix(start);
      const bool is_line = gap.starts_with("//");
      const size_t end = is_line ? gap.find_first_of("\r\n") : gap.find("*/", 2);
      const std::string_view comment = gap.substr(0, is_line || end == gap.npos ? end : end + 2);
      gap.remove_prefix(comment.size());
      // The replacement may indent its lines anew.
      if (replacement.find(comment.substr(0, comment.find('\n'))) != replacement.npos) continue;
      lost.append(comment).append(is_line ? line_break : " ");
    }
  }
  return lost;
}

bool is_one_of(std::string_view word, std::initializer_list<std::string_view> words) {
  return std::ranges::find(words, word) != words.end();
}

}  // namespace weft::port
