#pragma once

#include <optional>

#include "grammar/regex/regex.h"

namespace weft {

// Narrows the repeats of a plain regex until all its matches have a length in `range`, if that can
// be done. Repeats share the length equally, so some matches of a good length may be lost.
std::optional<Regex> fit_length(const Regex& regex, LengthRange range);

// Whether fit_length loses nothing, because a single repeat decides the length.
bool has_one_stretch(const Regex& regex);

}  // namespace weft
