#pragma once

#include <xgrammar/compiler.h>

#include <string>
#include <string_view>

// Carries a compiled grammar from the helper to the server. XGrammar's own JSON repeats the whole
// automaton for each rule, which takes gigabytes for a few dozen tools.
namespace weft {

struct GrammarTables {
  xgrammar::CompiledGrammar grammar;
  size_t bytes = 0;  // About how much memory it takes.
};

std::string pack_tables(xgrammar::CompiledGrammar compiled);
GrammarTables unpack_tables(std::string_view bytes, const xgrammar::TokenizerInfo& vocabulary);

}  // namespace weft
