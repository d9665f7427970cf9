// Writes a typed asm statement as C++.
#pragma once

#include <string>
#include <vector>

#include "ptx/typed.h"

namespace weft::port::ptx {

std::string declaration_of(const Variable& variable);

// A lone instruction becomes an expression where it can, and anything else a `do ... while (false)`
// that binds each operand once, runs the steps, and stores the outputs.
std::string write_statement(const AsmStatement& statement, const std::vector<Step>& steps,
                            const std::vector<Variable>& variables);

}  // namespace weft::port::ptx
