#pragma once

#include <span>
#include <string_view>

#include "backend/backend.h"
#include "model/part.h"

namespace weft {

// Which layers a config's `sliding_window` applies to, when it has no `layer_types`.
enum class WindowRule {
  None,
  AllLayers,
  AllLayersOnRequest,    // With use_sliding_window.
  UpperLayersOnRequest,  // With use_sliding_window, those from max_window_layers up.
  Pattern,               // All but the last of every sliding_window_pattern layers.
};

enum class QueryScale {
  ByHeadSize,
  BySetting,  // query_pre_attn_scalar stands for the head's size.
  None,
};

enum class Experts {
  None,
  Alone,
  BesideGatedBlock,   // A dense block's result is added, times a gate for each token.
  BesideNormedBlock,  // The router, the experts and a dense block each have their own norms.
};

// What llama.cpp knows of a family, and so leaves out of its files.
struct GgufHabits {
  bool interleaved_heads = false;  // Of Q and K.
  bool smooth_yarn = false;        // YaRN's `truncate` is false.
  int layers_of_27b = 0;  // Gemma's 27B scales its queries by hidden / heads, not the head's size.
};

// How a family's layers differ from Llama's. Sizes come from the config, biases from the tensors.
struct Design {
  WindowRule windows = WindowRule::None;
  bool local_rope = false;  // Windowed layers have a RoPE of their own.
  QueryScale query_scale = QueryScale::ByHeadSize;
  bool head_norms = false;  // Each head of Q and K is normalised.
  bool value_norm = false;  // And of V, with no weight.
  bool sinks = false;
  bool gated_attention = false;  // Q's tensor has a gate after each head.
  bool capped_scores = false;
  // Full-attention layers, of which the last layer is one, have heads of their own shape and may
  // use K as V. Upper layers may share K and V.
  bool global_heads = false;
  bool recurrent = false;  // All but the last of every full_attention_interval layers.

  Gating::Kind gating = Gating::Kind::Silu;
  bool fused_gate_up = false;
  Experts experts = Experts::None;
  // In safetensors, gate and up take turns row by row, and float experts are stored transposed.
  bool interleaved_experts = false;

  bool post_norms = false;      // A block's result is normalised before it is added.
  bool norms_less_one = false;  // Safetensors hold a norm's weights less 1.
  bool scaled_embedding = false;
  bool layer_inputs = false;
  bool capped_logits = false;

  GgufHabits gguf;
  std::span<const PartName> names;  // In place of the common names of these parts.
};

struct Family {
  std::string_view name;       // model_type in config.json.
  std::string_view gguf_name;  // general.architecture, unless its files go by another family's.
  std::string_view models;
  Design design;
  // JSON objects: the settings that hold where a config.json, or a GGUF file, is silent.
  std::string_view defaults = "{}";
  std::string_view gguf_defaults = "{}";
};

// An unknown name is an error that lists the known ones. `origin` is the file that gave it.
const Family& find_family(std::string_view name, std::string_view origin);
const Family& find_gguf_family(std::string_view name, std::string_view origin);

// A multimodal model, whose text model is described by its `text_config`.
struct Wrapper {
  std::string_view name;
  std::string_view text_family;  // Unless the text_config names one.
  bool ties_embeddings = false;  // Unless the config says.
};

// Null for any other model_type.
const Wrapper* find_wrapper(std::string_view name);

}  // namespace weft
