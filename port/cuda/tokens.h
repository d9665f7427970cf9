#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "cuda/edits.h"

namespace weft::port {

// A token as it is written: no macro is expanded, and no #if is followed.
struct Token {
  enum class Kind { Word, Number, String, Other, End };

  Kind kind = Kind::End;
  std::string_view text;
  size_t offset = 0;
  int directive = 0;  // Tokens of one preprocessor directive share a number above 0.

  size_t end() const { return offset + text.size(); }
  bool is_word() const { return kind == Kind::Word; }
  bool operator==(std::string_view other) const { return text == other; }
};

// Views a string, which must outlive it. Any index out of range gives an End token.
class Tokens {
 public:
  static constexpr size_t kNone = -1;

  explicit Tokens(const std::string& text);
  explicit Tokens(std::string&&) = delete;

  size_t size() const { return tokens_.size(); }
  const Token& operator[](size_t index) const { return index < size() ? tokens_[index] : end_; }

  // The first token that begins at or after an offset.
  size_t index_at(size_t offset) const;
  // The bracket that pairs with this one, in either direction, or kNone.
  size_t partner(size_t bracket) const;
  // The first of `wanted` from `from` on, outside any brackets that open there, or kNone.
  size_t find(size_t from, std::initializer_list<std::string_view> wanted) const;

  bool starts_directive(size_t index) const {
    return (*this)[index].directive != 0 &&
           (*this)[index - 1].directive != (*this)[index].directive;
  }
  Span span(size_t first, size_t last) const {
    return {(*this)[first].offset, (*this)[last].end()};
  }
  std::string text(size_t first, size_t last) const;
  // The blanks and comments before a token.
  std::string_view gap_before(size_t index) const;

 private:
  std::string_view text_;
  std::vector<Token> tokens_;
  Token end_;
};

// The comments in a span that its replacement lacks. A // comment is followed by `line_break`.
std::string lost_comments(const Tokens& tokens, Span span, std::string_view replacement,
                          std::string_view line_break);

bool is_one_of(std::string_view word, std::initializer_list<std::string_view> words);

}  // namespace weft::port
