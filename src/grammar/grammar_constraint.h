#pragma once

#include <memory>

#include "grammar/grammar_limits.h"
#include "sampling/constraint.h"

namespace xgrammar {
class CompiledGrammar;
}

namespace weft {

// Follows a compiled grammar from its start. The result and its clones share the allowances in
// `limits`.
std::unique_ptr<Constraint> make_grammar_constraint(const xgrammar::CompiledGrammar& grammar,
                                                    const GrammarLimits& limits);

}  // namespace weft
