#pragma once

#include <string_view>

#include "grammar/regex/regex.h"

namespace weft {

enum class RegexMatch {
  Whole,
  Anywhere,  // As in JSON Schema: text may come before and after, except at an anchor.
};

// Reads ECMAScript's syntax. Throws Error for what is wrong, or is not a regular language.
Regex parse_regex(std::string_view pattern, RegexMatch match);

}  // namespace weft
