#include "model/read_spec.h"

#include <algorithm>
#include <climits>

#include "base/error.h"
#include "model/rope.h"

namespace weft {
namespace {

constexpr int kMaxWidth = 1 << 20;
constexpr int kMaxVocabulary = 1 << 24;
constexpr int kMaxLayers = 1024;
constexpr int kMaxHeads = 1024;
constexpr int kMaxHeadSize = 1024;

HeadShape read_head_shape(const Settings& settings, const Family& family, int hidden) {
  const int heads = settings.integer("num_attention_heads", 1, kMaxHeads);
  const int kv_heads = settings.integer("num_key_value_heads", 1, heads, heads);
  if (heads % kv_heads != 0) {
    settings.reject("num_key_value_heads",
                    fmt::format("is {}, which does not divide the {} heads", kv_heads, heads));
  }
  const int implied = family.default_head_size > 0 ? family.default_head_size : hidden / heads;
  const int size = settings.integer("head_dim", 1, kMaxHeadSize, implied);
  if (size == 0 || size > kMaxHeadSize || size % kHeadSizeMultiple != 0) {
    fail("{}: heads of size {} are not supported; Weft runs multiples of {} up to {}",
         settings.origin(), size, kHeadSizeMultiple, kMaxHeadSize);
  }
  return {.heads = heads, .kv_heads = kv_heads, .head_size = size};
}

int read_window(const Settings& settings, const Family& family) {
  switch (family.windows) {
    case WindowRule::AllLayers: return settings.integer("sliding_window", 0, INT_MAX, 0);
    case WindowRule::UpperLayersOnRequest:
      if (!settings.flag("use_sliding_window", false)) return 0;
      return settings.integer("sliding_window", 0, INT_MAX, 4096);
    case WindowRule::None: break;
  }
  return 0;
}

std::vector<std::string> read_layer_types(const Settings& settings, const Family& family,
                                          int window) {
  const int layers = settings.integer("num_hidden_layers", 1, kMaxLayers);
  if (!settings.has("layer_types")) {
    const bool upper_only = family.windows == WindowRule::UpperLayersOnRequest;
    const int first = upper_only ? settings.integer("max_window_layers", 0, INT_MAX, 28) : 0;
    std::vector<std::string> types(window > 0 ? std::min(first, layers) : layers, "full_attention");
    types.resize(layers, "sliding_attention");
    return types;
  }
  std::vector<std::string> types = settings.texts("layer_types");
  if (std::ssize(types) != layers) {
    settings.reject("layer_types",
                    fmt::format("has {} entries for {} layers", types.size(), layers));
  }
  for (const std::string& type : types) {
    if (type != "full_attention" && type != "sliding_attention") {
      settings.reject("layer_types", fmt::format("has '{:.100}', which Weft does not run", type));
    }
  }
  return types;
}

// Settings that would change the model's meaning if they were passed over.
void reject_unsupported(const Settings& settings) {
  const std::string activation = settings.text("hidden_act", "silu");
  if (activation != "silu" && activation != "swish") {
    settings.reject("hidden_act", fmt::format("is '{:.100}', but Weft has only silu", activation));
  }
  if (settings.integer("num_local_experts", 0, INT_MAX, 0) > 0) {
    settings.reject("num_local_experts", "is set, but Weft does not run mixtures of experts");
  }
  if (settings.has("quantization_config")) {
    settings.reject("quantization_config",
                    "is not supported; use the unquantised model with --quantize, or a GGUF file");
  }
}

}  // namespace

ModelSpec read_spec(const Settings& settings, const Family& family) {
  reject_unsupported(settings);
  const int trained_context = settings.integer("max_position_embeddings", 2, kMaxContext);
  ModelSpec spec{
      .vocabulary = settings.integer("vocab_size", 1, kMaxVocabulary),
      .hidden = settings.integer("hidden_size", 1, kMaxWidth),
      .norm_epsilon =
          static_cast<float>(settings.number("rms_norm_eps", 0, 1, family.default_epsilon)),
      .tied_embeddings = settings.flag("tie_word_embeddings", false),
  };
  const HeadShape shape = read_head_shape(settings, family, spec.hidden);
  const int window = read_window(settings, family);
  for (const std::string& type : read_layer_types(settings, family, window)) {
    LayerRope rope = read_rope(settings, type, shape.head_size, trained_context);
    spec.context = std::max(spec.context, rope.context);
    const auto index = std::ranges::find(spec.ropes, rope.spec) - spec.ropes.begin();
    if (index == std::ssize(spec.ropes)) spec.ropes.push_back(std::move(rope.spec));
    spec.layers.push_back({.shape = shape,
                           .window = type == "sliding_attention" ? window : 0,
                           .rope = static_cast<int>(index),
                           .feed_forward = settings.integer("intermediate_size", 1, kMaxWidth)});
  }
  return spec;
}

void read_generation_defaults(const Settings& settings, GenerationDefaults& defaults) {
  const auto read = [&](const char* key, double low, double high, float& value) {
    value = static_cast<float>(settings.number(key, low, high, value));
  };
  const bool has_filter = settings.has("top_k") || settings.has("top_p") || settings.has("min_p");
  if (settings.flag("do_sample", has_filter) && defaults.temperature == 0) defaults.temperature = 1;
  read("temperature", 0, 1e6, defaults.temperature);
  if (!settings.flag("do_sample", true)) defaults.temperature = 0;
  defaults.top_k = std::max(0, settings.integer("top_k", -1, INT_MAX, defaults.top_k));
  read("top_p", 0, 1, defaults.top_p);
  read("min_p", 0, 1, defaults.min_p);
  read("repetition_penalty", 1e-3, 1e3, defaults.repetition_penalty);
  for (const double id : settings.numbers("eos_token_id")) {
    if (id >= 0 && id < kMaxVocabulary) defaults.end_tokens.push_back(static_cast<TokenId>(id));
  }
}

}  // namespace weft
