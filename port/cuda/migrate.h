#pragma once

#include "cuda/project.h"

namespace weft::port {

// Parses every input, and finds the headers that belong to them.
void analyse(Project& project);

// Gives every file its migrated text.
void rewrite(Project& project);

}  // namespace weft::port
