#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace weft::jinja {

enum class TokenKind : uint8_t {
  kData,  // Text between tags, with white space control applied.
  kOutputBegin,
  kBlockBegin,
  kTagEnd,
  kName,
  kString,  // Without quotes or escapes.
  kInteger,
  kFloat,
  kSymbol,
  kEnd,
};

struct Token {
  TokenKind kind;
  int line;
  std::string text;
};

// Splits a template as Jinja2 does with trim_blocks and lstrip_blocks. The last token is kEnd.
std::vector<Token> tokenize(std::string_view source);

[[noreturn]] void fail_at(int line, std::string_view message);

// A cursor that never moves past kEnd. `word` is the spelling of a name or a symbol.
class TokenStream {
 public:
  explicit TokenStream(std::string_view source);
  ~TokenStream();

  const Token& peek(size_t ahead = 0) const;
  const Token& next();
  bool at(TokenKind kind) const { return peek().kind == kind; }
  bool at(std::string_view word, size_t ahead = 0) const;
  bool accept(std::string_view word);
  void expect(std::string_view word);
  const std::string& expect_name();
  void expect_tag_end();
  [[noreturn]] void fail_expecting(std::string_view what) const;

 private:
  std::vector<Token> tokens_;
  size_t position_ = 0;
};

}  // namespace weft::jinja
