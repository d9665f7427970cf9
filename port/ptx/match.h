// Finds the rows of the table that consume all of an instruction's modifiers.
#pragma once

#include <string_view>
#include <vector>

#include "ptx/table.h"
#include "ptx/text.h"

namespace weft::port::ptx {

// The bits of a register that holds this type, 1 for .pred, and 0 for a word that is no type.
int register_bits(std::string_view type);

struct Match {
  const Row* row;
  Words modifiers;  // What follows the row's name, in the order written.
  Words types;
};

// At least one, in the table's order. They differ in their operands. Throws Error.
std::vector<Match> match(const Words& words, size_t offset);

}  // namespace weft::port::ptx
