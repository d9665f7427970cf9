#pragma once

#include "cuda/project.h"

namespace weft::port {

// Parses an input once, for the device, and runs the rules that need a parse.
void parse(Project& project, Input& input);

}  // namespace weft::port
