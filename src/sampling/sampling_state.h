#pragma once

#include <span>
#include <unordered_map>
#include <vector>

#include "backend/step.h"
#include "model/spec.h"
#include "weft/sampling_params.h"

namespace weft {

inline constexpr int kMaxLogprobs = 100;

// One request's sampling settings, checked and completed from the model's, and its penalties so
// far.
class SamplingState {
 public:
  SamplingState() = default;  // Greedy.
  SamplingState(const SamplingParams& params, const GenerationDefaults& defaults, int vocabulary,
                std::span<const TokenId> prompt);

  // How to choose the token at `position`. Valid until the next call of `record`.
  SampleRow row(int position) const;
  // The same, as if `drafts` had been recorded. Edits that differ for that go in `storage`.
  SampleRow row(int position, std::span<const TokenId> drafts,
                std::vector<LogitEdit>& storage) const;

  // For the other replies to one request.
  void advance_seed(int by) { row_.seed += by; }
  bool edits_only_below(TokenId limit) const;
  bool has_penalties() const { return repetition_ != 1 || presence_ != 0 || frequency_ != 0; }

  // Counts a token of the reply towards the penalties.
  void record(TokenId token);

 private:
  struct Entry {
    size_t edit = 0;
    bool in_reply = false;
  };

  void penalise(LogitEdit& edit, bool in_reply) const;
  Entry& entry(TokenId token);

  SampleRow row_;
  float repetition_ = 1;
  float presence_ = 0;
  float frequency_ = 0;
  std::vector<LogitEdit> edits_;
  std::unordered_map<TokenId, Entry> entries_;
};

}  // namespace weft
