#pragma once

#include <optional>
#include <vector>

#include "backend/backend.h"

namespace weft {

inline constexpr int kMaxContext = 1 << 24;  // Positions are exact in f32 up to here.

// Rotary position embedding, with any scaling already applied to the frequencies.
struct RopeSpec {
  std::vector<float> frequencies;  // One for each rotated pair.
  float scale = 1;                 // Of the cosines and sines.
  // LongRoPE's other set, for contexts longer than `short_context`.
  std::vector<float> long_frequencies;
  int short_context = 0;

  // Chosen once, at load: switching in mid-sequence would invalidate the cached keys.
  const std::vector<float>& frequencies_for(int max_seq_len) const {
    return !long_frequencies.empty() && max_seq_len > short_context ? long_frequencies
                                                                    : frequencies;
  }

  bool operator==(const RopeSpec&) const = default;
};

struct ExpertSpec {
  int count = 0;
  int chosen = 0;  // For each token.
  int width = 0;
  bool renormalize = true;  // The weights of the chosen add up to 1.
};

struct LayerSpec {
  HeadShape shape;
  int window = 0;        // Counts the token itself; 0 is the whole context.
  int rope = 0;          // Index into ModelSpec::ropes.
  int feed_forward = 0;  // The width of the dense block, or 0 if there are only experts.
  // An earlier layer whose K and V this one reads, having none of its own.
  std::optional<int> kv_source;
  // In place of attention.
  std::optional<RecurrentShape> recurrent;
  std::optional<ExpertSpec> experts;
  float query_scale = 1;
  op::QueryGrowth query_growth;
  bool keys_as_values = false;  // One projection gives both.
  bool gated_attention = false;
};

// All that the decoder needs to know of a model, apart from its weights.
struct ModelSpec {
  int vocabulary = 0;
  int hidden = 0;
  int context = 0;
  float norm_epsilon = 0;
  bool tied_embeddings = false;
  std::vector<RopeSpec> ropes;
  std::vector<LayerSpec> layers;
  Gating gating;
  float embedding_scale = 1;
  float score_cap = 0;  // The soft caps of attention scores and of logits; 0 is none.
  float logit_cap = 0;
  // Gemma 4 gives each layer an input of its own, from a second embedding with this many rows.
  int layer_input_width = 0;
  int layer_input_vocabulary = 0;
  int draft_layers = 0;  // Stored after the others for multi-token prediction, and not run.
};

// How a model's makers want it sampled.
struct GenerationDefaults {
  float temperature = 0;
  int top_k = 0;
  float top_p = 1;
  float min_p = 0;
  float repetition_penalty = 1;
  std::vector<TokenId> end_tokens;
  std::vector<TokenId> banned_tokens;
};

}  // namespace weft
