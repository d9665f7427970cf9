// PTX's literals and constant expressions.
#pragma once

#include "ptx/lexer.h"
#include "ptx/syntax.h"

namespace weft::port::ptx {

// Both throw Error.
Expression read_number(const Token& token);

// The operator's value if its parts are numbers, and otherwise the operator.
Expression fold(Expression operation);

}  // namespace weft::port::ptx
