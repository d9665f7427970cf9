// The one table of instructions, for both targets.
#pragma once

#include <string>
#include <vector>

namespace weft::port::ptx {

enum Trait : unsigned {
  kReadsCarry = 1,
  kWritesCarry = 2,  // With .cc.
  kNeeds32Lanes = 4,
  kWiderRegisters = 8,  // A register may be wider than the type.
  kMayPoll = 16,        // A volatile statement may make the access volatile.
  kSelectors = 32,      // Operands may name their parts, as in %1.b0.
  kBranch = 64,
  kBlockBarrier = 128,
};

// One family of an instruction's forms, in the notation that docs/ptx.md explains.
struct Row {
  std::string name;  // The opcode, and the modifiers that always follow it.
  std::string modifiers;
  std::string operands;
  unsigned traits = 0;
  std::string function{};  // In weft_ptx, if it is not the name with underscores for dots.
  std::string warning{};
};

// PTX that has no equivalent. `words` are an opcode and some of its modifiers.
struct Refusal {
  std::string words;
  std::string reason;
  std::string remedy;
};

struct SpecialRegister {
  std::string name;
  int bits;
  std::string code;
  bool has_axes = false;
  std::string warning{};
};

const std::vector<Row>& rows();
const std::vector<Refusal>& refusals();
const std::vector<SpecialRegister>& special_registers();

}  // namespace weft::port::ptx
