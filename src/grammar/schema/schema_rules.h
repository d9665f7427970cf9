#pragma once

#include "grammar/schema/demands.h"
#include "grammar/schema/notation.h"

namespace weft {

// Rules for values of these types that keep to a schema. Every text that they allow is valid,
// though not every valid text is allowed. Throws Error for a schema that is malformed, that cannot
// be enforced, or that nothing fits.
//
// XGrammar has a converter of its own, but it passes over much of a schema without a word, lets
// strings of limited length hold raw control characters, and knows no notation for Gemma.
ebnf::Expression write_schema_rules(ebnf::Rules& rules, const SchemaDocument& document,
                                    Notation::Kind notation, unsigned types);

}  // namespace weft
