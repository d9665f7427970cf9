#pragma once

#include <algorithm>
#include <string>
#include <string_view>
#include <vector>

#include "text/reply/reply_parser.h"

namespace weft {

inline constexpr std::string_view kBlanks = " \t\r\n";

inline std::string_view trim_blanks(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of(kBlanks), text.size()));
  return text.substr(0, text.find_last_not_of(kBlanks) + 1);
}

// One whole character of a reply, or one of its format's markers. The readers of replies see only
// these, so what they find cannot depend on how the text was cut into tokens.
struct Symbol {
  std::string_view text;  // Never empty.
  bool is_marker = false;
  bool is_control = false;  // A marker that no text can spell.

  bool is(char character) const { return !is_marker && text[0] == character; }
  bool is(std::string_view marker) const { return is_marker && text == marker; }
  bool is_one_of(std::string_view characters) const {
    return !is_marker && characters.find(text[0]) != std::string_view::npos;
  }
  bool is_blank() const { return is_one_of(kBlanks); }
};

// Sorts a reply's symbols into parts.
class SymbolReader {
 public:
  virtual ~SymbolReader() = default;

  virtual void read(const Symbol& symbol) = 0;
  // The reply has ended, so nothing may be held back any longer.
  virtual void finish() = 0;
  virtual bool is_reasoning() const = 0;
};

// Turns tokens into symbols. Broken characters become U+FFFD.
class SymbolLexer {
 public:
  SymbolLexer(const Tokenizer& tokenizer, const ReplyRules& rules);

  void push(TokenId token, SymbolReader& reader);
  // Gives up waiting for the rest of a character or a marker.
  void flush(SymbolReader& reader);

 private:
  struct TokenMarker {
    TokenId token = 0;
    std::string text;
  };

  void take_characters(size_t size, SymbolReader& reader);
  void match_spelling(SymbolReader& reader);
  void release_character(SymbolReader& reader);

  const Tokenizer* tokenizer_;
  std::vector<TokenMarker> token_markers_;
  std::vector<std::string> spelled_markers_;
  std::string bytes_;     // The first of a character.
  std::string spelling_;  // The first characters of a marker.
  bool opens_text_;
  bool show_control_tokens_;
};

}  // namespace weft
