#pragma once

#include <optional>

#include "base/dtype.h"
#include "weft/config.h"

namespace weft {

// Fails on the first setting that is out of range or contradicts another, and names it as users
// spell it. It needs no model, so call it before a download.
void check_config(const Config& config);

// The part of check_config that looks at each setting alone, for settings still being gathered.
void check_ranges(const Config& config);

// What Config::quantize names, if anything.
std::optional<DType> quantize_type(const Config& config);

}  // namespace weft
