#pragma once

#include "unit/backend/paged_run.h"

namespace weft::paged {

// What Result::out should be, in float64. To save time on large shapes it may work out only one
// query in `stride`. The others need only be finite.
std::vector<Bounded> attention(const Setting& setting, const Stream& stream, const Result& result,
                               int stride = 1);

}  // namespace weft::paged
