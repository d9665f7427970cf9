#pragma once

#include <string_view>

namespace weft {

// Which layers a config's `sliding_window` applies to, when it has no `layer_types`.
enum class WindowRule {
  None,
  AllLayers,
  UpperLayersOnRequest,  // With use_sliding_window, those from max_window_layers up.
};

// What sets a family apart. The rest comes from its config and from which tensors it has.
struct Family {
  std::string_view name;  // model_type in config.json, and general.architecture in GGUF.
  std::string_view models;
  bool head_norms = false;     // Each head of Q and K is normalised.
  bool fused_gate_up = false;  // Gate and up are one tensor.
  bool interleaved_in_gguf = false;
  WindowRule windows = WindowRule::None;
  float default_epsilon = 1e-6f;
  int default_head_size = 0;  // 0 divides the hidden size among the heads.
};

// An unknown name is an error that lists the known ones. `origin` is the file that gave it.
const Family& find_family(std::string_view name, std::string_view origin);

// The name of each tensor in one file format, less ".weight" or ".bias".
struct TensorNames {
  std::string_view embedding, output_norm, output;
  std::string_view layer_prefix;  // Before the layer's number and the names below.
  std::string_view attention_norm, q, k, v, qkv, q_norm, k_norm, attention_out;
  std::string_view feed_forward_norm, gate, up, gate_up, down;
};

extern const TensorNames kHuggingFaceNames;
extern const TensorNames kGgufNames;

}  // namespace weft
