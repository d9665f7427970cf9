#pragma once

#include <vector>

#include "weft/config.h"

namespace weft {

// The batch sizes to record decode steps for, when each request brings `drafts` more rows.
// They ascend and each fits a step. Empty if graphs are off. `config` has passed check_config.
std::vector<int> graph_batch_sizes(const Config& config, int drafts);

}  // namespace weft
