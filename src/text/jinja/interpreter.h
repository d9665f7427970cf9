#pragma once

#include <ctime>

#include "text/jinja/value.h"

namespace weft::jinja {

struct Program;

// Runs a template as transformers' sandbox does. A Budget must be alive on this thread. Errors give
// the template's line. Whatever a loop writes while it visits one of the chat's messages becomes
// part of that message.
Text interpret(const Program& program, const Dict& variables, std::time_t now);

}  // namespace weft::jinja
