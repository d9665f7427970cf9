#include "config/graph_sizes.h"

#include <algorithm>
#include <climits>

namespace weft {
namespace {

constexpr int kDefaultLargestGraph = 128;

// Padded sizes are few but evenly spaced, since a batch is rounded up to one. Without padding only
// an exact match replays, so every small size gets a graph.
int next_graph_size(int size, bool padding) {
  if (!padding) return size < 32 ? size + 1 : size * 2;
  if (size < 8) return size * 2;
  return size + (size < 128 ? 8 : 64);
}

std::vector<int> wanted_graph_sizes(const GraphConfig& graphs) {
  std::vector<int> sizes = graphs.batch_sizes;
  if (sizes.empty()) {
    const int largest = graphs.max_batch_size > 0 ? graphs.max_batch_size : kDefaultLargestGraph;
    for (int size = 1; size < largest; size = next_graph_size(size, graphs.enable_padding)) {
      sizes.push_back(size);
    }
    sizes.push_back(largest);
  }
  return sizes;
}

}  // namespace

std::vector<int> graph_batch_sizes(const Config& config, int drafts) {
  const int cap = std::min(config.max_batch_size.value_or(INT_MAX),
                           config.max_num_tokens.value_or(INT_MAX) / (1 + drafts));
  if (!config.graphs.enabled || cap == 0) return {};
  std::vector<int> sizes = wanted_graph_sizes(config.graphs);
  const bool dropped = std::erase_if(sizes, [cap](int size) { return size > cap; }) > 0;
  if (dropped && config.graphs.enable_padding) sizes.push_back(cap);
  std::ranges::sort(sizes);
  sizes.erase(std::unique(sizes.begin(), sizes.end()), sizes.end());
  return sizes;
}

}  // namespace weft
