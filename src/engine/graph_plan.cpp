#include "engine/graph_plan.h"

#include <algorithm>

#include "config/graph_sizes.h"

namespace weft {

std::optional<GraphShape> GraphPlan::covering(GraphShape step) const {
  for (const GraphShape& shape : shapes) {
    const bool takes_all =
        shape.sequences == step.sequences || (pads_batches && shape.sequences > step.sequences);
    if (shape.drafts >= step.drafts && takes_all) return shape;
  }
  return std::nullopt;
}

GraphPlan plan_graphs(const Config& config, int max_drafts, int most_draft_rows) {
  GraphPlan plan{.pads_batches = config.graphs.enable_padding};
  for (int drafts = 0;; drafts = std::min(2 * drafts + 1, max_drafts)) {
    for (const int sequences : graph_batch_sizes(config, drafts)) {
      const GraphShape shape{drafts, sequences};
      if (drafts == 0 || shape.rows() <= most_draft_rows) plan.shapes.push_back(shape);
    }
    if (drafts == max_drafts) return plan;
  }
}

}  // namespace weft
