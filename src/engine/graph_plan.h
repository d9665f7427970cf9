#pragma once

#include <optional>
#include <vector>

#include "weft/config.h"

namespace weft {

// A decode step in which every sequence has its last token and the same number of drafts.
struct GraphShape {
  int drafts = 0;
  int sequences = 0;

  int rows() const { return sequences * (1 + drafts); }
  bool operator==(const GraphShape&) const = default;
};

// The steps that a model records at start-up.
struct GraphPlan {
  std::vector<GraphShape> shapes;  // Ascending, by drafts and then by sequences.
  bool pads_batches = false;

  // The first shape with at least the drafts of `step` that can take its sequences.
  std::optional<GraphShape> covering(GraphShape step) const;
};

// Draft lengths go 0, 1, 3, 7 and so on up to `max_drafts`, since a graph for each would take too
// long to record. No shape with drafts has more than `most_draft_rows` rows.
GraphPlan plan_graphs(const Config& config, int max_drafts, int most_draft_rows);

}  // namespace weft
