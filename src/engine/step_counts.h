#pragma once

#include <array>
#include <cstdint>

namespace weft {

// Why a step was not replayed from a graph.
enum class EagerReason {
  NoGraphs,  // They are off, the back end has none, or the model is split.
  Prefill,
  BatchSize,
  Drafts,  // Their lengths differ, or were not recorded for this batch.
};
inline constexpr std::array kEagerReasonNames = {"no_graphs", "prefill", "batch_size", "drafts"};

// How a model's steps have run since start-up.
struct StepCounts {
  int64_t replayed = 0;
  std::array<int64_t, kEagerReasonNames.size()> eager{};  // By EagerReason.
  int64_t padded_rows = 0;                                // Dummy rows and filler drafts.
  int64_t overlapped = 0;  // Queued before the step ahead of them was waited for.
};

}  // namespace weft
