#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace weft::port::ptx {

struct Token {
  // A word keeps its dots: "ld.shared::cta.u32", ".reg", "%tid.x". An Operand is "3" or "3.b0" for
  // the statement's %3.
  enum class Kind { Word, Operand, Number, String, Punctuation, End };

  Kind kind;
  std::string text;
  size_t offset;
};

// The last token is End. Throws Error.
std::vector<Token> tokenize(std::string_view text);

}  // namespace weft::port::ptx
