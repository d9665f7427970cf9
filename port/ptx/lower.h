// Turns inline PTX into C++ that calls <weft_port/ptx.h>.
#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <vector>

#include "ptx/match.h"

namespace weft::port::ptx {

struct AsmOperand {
  std::string constraint;  // As written: "=r", "+f", "n".
  std::string expression;  // The source text between its parentheses.
  bool is_pure = false;    // Evaluating it twice changes nothing.
};

struct AsmStatement {
  std::string text;                  // After concatenation and escapes, with %0 and %% as written.
  std::vector<AsmOperand> operands;  // Outputs first.
  bool is_volatile = false;
  bool clobbers_memory = false;
};

struct Problem {
  bool is_error = true;
  size_t offset = 0;  // In the statement's text.
  std::string message;
  std::string remedy;
};

struct Effects {
  bool has_barrier = false;
  bool is_plain_barrier = false;  // It is just __syncthreads().
  bool polls = false;             // A loop around it may wait for another thread.
  bool meets_whole_warp = false;  // It has a shuffle or a vote of all 32 lanes.
};

struct Lowered {
  // One statement without its semicolon, or nothing after an error. It may have several lines,
  // indented from column 0, but has no comment and no directive.
  std::string code;
  // Declarations for the start of the function's body: registers that outlive the statement.
  Words prologue;
  std::vector<Problem> problems;
  std::vector<Match> forms;  // Of its instructions.
  Effects effects;
  bool assumes_32_lanes = false;
};

class Scopes;

// Lowers the asm statements of one function, which must come in the order of the source, because a
// statement may use the registers that an earlier one declared.
class FunctionLowering {
 public:
  FunctionLowering();
  FunctionLowering(FunctionLowering&&) noexcept;
  FunctionLowering& operator=(FunctionLowering&&) noexcept;
  ~FunctionLowering();

  Lowered lower(const AsmStatement& statement);

 private:
  std::unique_ptr<Scopes> scopes_;
};

}  // namespace weft::port::ptx
