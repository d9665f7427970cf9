#include "ptx/lexer.h"

#include <fmt/core.h>

#include "ptx/error.h"
#include "ptx/text.h"

namespace weft::port::ptx {
namespace {

class Lexer {
 public:
  explicit Lexer(std::string_view text) : text_(text) {}

  Token next() {
    skip_blanks();
    const size_t start = at_;
    if (at_ == text_.size()) return {Token::Kind::End, "", start};
    if (is_digit(peek()) || (peek() == '.' && is_digit(peek(1)))) {
      return {Token::Kind::Number, number(), start};
    }
    if (take("\"")) {
      skip_past("\"", start, "string");
      return {Token::Kind::String, "\"", start};
    }
    // nvcc takes %laneid for %%laneid.
    const bool is_escaped = take("%%");
    if (is_escaped || take("%")) {
      if (!is_escaped && is_digit(peek())) return {Token::Kind::Operand, word(), start};
      if (!is_word_part(peek())) return {Token::Kind::Punctuation, "%", start};
      return {Token::Kind::Word, "%" + word(), start};
    }
    if (is_word_part(peek())) return {Token::Kind::Word, word(), start};
    for (const char* pair : {"<<", ">>", "<=", ">=", "==", "!=", "&&", "||"}) {
      if (take(pair)) return {Token::Kind::Punctuation, pair, start};
    }
    if (std::string_view("{}[]()<>,;:@!|&^~+-*/?=").find(peek()) == std::string_view::npos) {
      throw Error(start, fmt::format("PTX has no character {:#04x}", peek() & 255), "remove it");
    }
    return {Token::Kind::Punctuation, std::string(1, text_[at_++]), start};
  }

 private:
  static bool is_word_part(char c) {
    return is_letter(c) || is_digit(c) || c == '_' || c == '$' || c == '.';
  }

  char peek(size_t ahead = 0) const {
    return at_ + ahead < text_.size() ? text_[at_ + ahead] : '\0';
  }

  bool take(std::string_view expected) {
    if (!text_.substr(at_).starts_with(expected)) return false;
    at_ += expected.size();
    return true;
  }

  void skip_past(std::string_view end, size_t start, const char* what) {
    const size_t found = text_.find(end, at_);
    if (found == std::string_view::npos) {
      throw Error(start, fmt::format("this PTX {} has no end", what), "close it");
    }
    at_ = found + end.size();
  }

  void skip_blanks() {
    while (true) {
      const size_t start = at_;
      if (take("//")) {
        at_ = std::min(text_.find('\n', at_), text_.size());
      } else if (take("/*")) {
        skip_past("*/", start, "comment");
      } else if (peek() == ' ' || (peek() >= '\t' && peek() <= '\r')) {
        ++at_;
      } else {
        return;
      }
    }
  }

  std::string word() {
    std::string found;
    while (true) {
      if (is_word_part(peek())) {
        found += text_[at_++];
      } else if (take("::")) {
        found += "::";
      } else if (take("%=")) {
        // Clang's number for each copy of a statement. Labels are local anyway.
        found += '$';
      } else {
        return found;
      }
    }
  }

  std::string number() {
    const bool is_decimal = peek() != '0' || !is_letter(peek(1)) || (peek(1) | 32) == 'e';
    std::string found = word();
    if (is_decimal && (found.back() | 32) == 'e' && (peek() == '-' || peek() == '+')) {
      found += text_[at_++];
      found += word();
    }
    return found;
  }

  std::string_view text_;
  size_t at_ = 0;
};

}  // namespace

std::vector<Token> tokenize(std::string_view text) {
  Lexer lexer(text);
  std::vector<Token> tokens;
  do {
    tokens.push_back(lexer.next());
  } while (tokens.back().kind != Token::Kind::End);
  return tokens;
}

}  // namespace weft::port::ptx
