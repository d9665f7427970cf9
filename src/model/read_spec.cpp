#include "model/read_spec.h"

#include <algorithm>
#include <climits>
#include <cmath>

#include "base/error.h"
#include "model/read_layers.h"

namespace weft {
namespace {

constexpr int kMaxVocabulary = 1 << 24;
constexpr int kMaxLayerInputWidth = kMaxWidth / kMaxLayers;

// Settings that would change the model's meaning if they were passed over.
void reject_unsupported(const Settings& settings, const Design& design) {
  if (design.experts == Experts::None && settings.integer("num_local_experts", 0, INT_MAX, 0) > 0) {
    settings.reject("num_local_experts", "is set, but this family has no experts");
  }
  // With "vision", only the tokens of an image see ahead.
  const std::string both_ways = "use_bidirectional_attention";
  if (settings.is(both_ways, true) || settings.is(both_ways, "all")) {
    settings.reject(both_ways, "makes this an encoder; Weft runs models that generate text");
  }
}

Gating read_gating(const Settings& settings, Gating::Kind kind) {
  if (kind == Gating::Kind::ClampedSilu) {
    return {.kind = kind,
            .alpha = static_cast<float>(settings.number("swiglu_alpha", 0, 1e3, 1.702)),
            .limit = static_cast<float>(settings.number("swiglu_limit", 1e-3, 1e9, 7))};
  }
  const bool is_gelu = kind == Gating::Kind::GeluTanh;
  const std::string key = is_gelu ? "hidden_activation" : "hidden_act";
  const std::string usual = is_gelu ? "gelu_pytorch_tanh" : "silu";
  const std::string name = settings.text(key, usual);
  if (name != usual && name != (is_gelu ? "gelu_new" : "swish")) {
    settings.reject(key,
                    fmt::format("is '{:.100}', but Weft runs this family with {}", name, usual));
  }
  return {.kind = kind};
}

float read_cap(const Settings& settings, const std::string& key) {
  return settings.is(key, 0.0) ? 0 : static_cast<float>(settings.number(key, 1e-3, 1e9, 0));
}

}  // namespace

Settings text_model_settings(const Settings& config) {
  if (config.has("quantization_config") &&
      !config.is("quantization_config.quant_method", "mxfp4")) {
    config.reject("quantization_config",
                  "is not supported; use the unquantised model with --quantize, or a GGUF file");
  }
  const Wrapper* wrapper = find_wrapper(config.text("model_type"));
  if (!wrapper) return config;
  Settings text = config.section("text_config");
  if (!text.has("model_type")) {
    text.set("model_type", "text_config.model_type", std::string(wrapper->text_family));
  }
  const std::string tied = "tie_word_embeddings";
  if (config.flag(tied, wrapper->ties_embeddings)) text.set(tied, tied, true);
  return text;
}

ModelSpec read_spec(const Settings& settings, const Family& family) {
  const Design& design = family.design;
  reject_unsupported(settings, design);
  ModelSpec spec;
  spec.vocabulary = settings.integer("vocab_size", 1, kMaxVocabulary);
  spec.hidden = settings.integer("hidden_size", 1, kMaxWidth);
  spec.norm_epsilon = static_cast<float>(settings.number("rms_norm_eps", 0, 1, 1e-6));
  spec.tied_embeddings = settings.flag("tie_word_embeddings", false);
  spec.gating = read_gating(settings, design.gating);
  spec.draft_layers = settings.integer("stored_draft_layers", 0, kMaxLayers, 0);
  if (design.scaled_embedding) spec.embedding_scale = std::sqrt(static_cast<float>(spec.hidden));
  if (design.capped_scores) spec.score_cap = read_cap(settings, "attn_logit_softcapping");
  if (design.capped_logits) spec.logit_cap = read_cap(settings, "final_logit_softcapping");
  if (design.layer_inputs) {
    spec.layer_input_width =
        settings.integer("hidden_size_per_layer_input", 0, kMaxLayerInputWidth, 0);
  }
  if (spec.layer_input_width > 0) {
    spec.layer_input_vocabulary =
        settings.integer("vocab_size_per_layer_input", spec.vocabulary, kMaxVocabulary);
  }
  read_layers(settings, design, spec);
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
  const auto read_tokens = [&](const char* key, std::vector<TokenId>& tokens) {
    for (const double id : settings.numbers(key)) {
      if (id >= 0 && id < kMaxVocabulary) tokens.push_back(static_cast<TokenId>(id));
    }
  };
  read_tokens("eos_token_id", defaults.end_tokens);
  read_tokens("suppress_tokens", defaults.banned_tokens);
}

}  // namespace weft
