#pragma once

#include "grammar/ebnf.h"
#include "grammar/regex/regex.h"

namespace weft {

// How a text is written into a reply.
enum class TextStyle {
  Bare,
  XmlKey,  // As it is, then the end of its tag.
  Last,    // As it is, then the end of the reply.
  Quoted,  // With JSON's escapes, then the closing quote.
  Xml,     // As it is, then the line that closes a parameter.
};

// Rules for texts that match `regex` and have a length in `length`. Where XGrammar could not follow
// them all quickly, some are left out. Throws Error if that does not help either.
ebnf::Possible write_text_rules(ebnf::Rules& rules, const Regex& regex, LengthRange length,
                                TextStyle style);

// What ends a text of this style.
std::string text_closer(TextStyle style);

}  // namespace weft
