// PTX as it is written, before names are looked up and operands get their types.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "ptx/text.h"

namespace weft::port::ptx {

struct Expression {
  enum class Kind {
    Operand,   // %3: `value` is its number.
    Name,      // `text`.
    Integer,   // `value`, and `text` if it is written in hexadecimal.
    Single,    // 0f3f800000: `value` is its bits.
    Double,    // 1.5 or 0d...: `value` is its bits.
    Operator,  // `text`, with one to three parts. Parts that are all numbers have been folded.
    Vector,    // {parts}
    Address,   // [part]
  };

  bool is_operator(std::string_view name, size_t arity) const {
    return kind == Kind::Operator && text == name && parts.size() == arity;
  }

  Kind kind = Kind::Integer;
  size_t offset = 0;
  uint64_t value = 0;
  bool is_unsigned = false;
  std::string text{};
  std::string suffix{};  // After the dot in %tid.x or %1.b0.
  std::vector<Expression> parts{};
};

struct Instruction {
  std::optional<Expression> guard;
  Words words;  // The opcode and its modifiers.
  std::vector<Expression> operands;
};

// One name of a .reg directive.
struct Declaration {
  std::string name;
  std::string type;
  int vector_length = 1;
  std::optional<uint64_t> count{};  // t<4> declares t0 to t3.
};

struct Label {
  std::string name;
  std::vector<Expression> targets;  // Not empty if it names a .branchtargets list.
};

struct OpenScope {};
struct CloseScope {};

struct Statement {
  size_t offset;
  std::variant<Instruction, Declaration, Label, OpenScope, CloseScope> what;
};

// Throws Error.
std::vector<Statement> parse(std::string_view text);

}  // namespace weft::port::ptx
