#pragma once

#include "grammar/schema/demands.h"

namespace weft {

// A grammar can offer alternatives, but cannot see to it that only one fits. So this throws Error
// unless what is written for each alternative of a oneOf is sure to fit no other.
void check_only_one_fits(const Demands& demands, const Demands::Alternatives& alternatives);

}  // namespace weft
