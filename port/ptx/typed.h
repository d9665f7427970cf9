// An instruction whose names are resolved, and whose operands have been checked against its types.
#pragma once

#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "ptx/lower.h"
#include "ptx/match.h"
#include "ptx/scopes.h"

namespace weft::port::ptx {

struct Value {
  enum class Kind {
    Operand,   // `operand` of the asm statement.
    Register,  // `code` is a variable.
    Code,      // `code` is a literal, or reads a special register.
    Sink,
    Formula,  // `code` has a {} for each part.
    Vector,
  };

  Kind kind = Kind::Code;
  std::string code{};
  size_t operand = 0;
  std::vector<Value> parts{};
};

struct TypedInstruction {
  Match form;
  size_t offset;
  std::optional<Value> guard{};
  std::optional<Value> destination{};  // A Vector for {a, b} and for d|p.
  std::vector<Value> sources{};
  Words selectors{};  // Of a video instruction: one for each operand.
  Words targets{};    // Of a branch.
  std::vector<Problem> warnings{};
  bool assumes_32_lanes = false;

  bool has(Trait trait) const { return (form.row->traits & trait) != 0; }
};

// An instruction, or a label's name in C++.
using Step = std::variant<TypedInstruction, std::string>;

// The bits that an operand's constraint gives it, or 0 for a constant. Throws Error.
int operand_bits(const AsmOperand& operand);

inline bool is_output(const AsmOperand& operand) {
  return operand.constraint.starts_with('=') || operand.constraint.starts_with('+');
}

struct Place {
  const std::vector<AsmOperand>& operands;
  Scopes& scopes;
  int scope;
  size_t offset;
};

// Throws Error.
TypedInstruction give_types(const Instruction& instruction, const Place& place);

}  // namespace weft::port::ptx
