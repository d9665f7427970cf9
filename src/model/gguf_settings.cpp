#include "base/error.h"
#include "formats/convert.h"
#include "formats/gguf.h"
#include "model/family.h"
#include "model/settings.h"

namespace weft {
namespace {

struct Alias {
  const char* key;
  const char* in_gguf;  // A leading dot stands after the architecture's name.
};

constexpr Alias kNumbers[] = {
    {"hidden_size", ".embedding_length"},
    {"intermediate_size", ".feed_forward_length"},
    {"num_hidden_layers", ".block_count"},
    {"num_attention_heads", ".attention.head_count"},
    {"num_key_value_heads", ".attention.head_count_kv"},
    {"num_local_experts", ".expert_count"},
    {"head_dim", ".attention.key_length"},
    {"max_position_embeddings", ".context_length"},
    {"rms_norm_eps", ".attention.layer_norm_rms_epsilon"},
    {"sliding_window", ".attention.sliding_window"},
    {"rotary_dim", ".rope.dimension_count"},
    {"rope_parameters.rope_theta", ".rope.freq_base"},
    {"rope_parameters.factor", ".rope.scaling.factor"},
    {"rope_parameters.original_max_position_embeddings", ".rope.scaling.original_context_length"},
    {"rope_parameters.attention_factor", ".rope.scaling.yarn_attn_factor"},
    {"rope_parameters.beta_fast", ".rope.scaling.yarn_beta_fast"},
    {"rope_parameters.beta_slow", ".rope.scaling.yarn_beta_slow"},
    {"rope_parameters.mscale_all_dim", ".rope.scaling.yarn_log_multiplier"},
    {"temperature", "general.sampling.temp"},
    {"top_k", "general.sampling.top_k"},
    {"top_p", "general.sampling.top_p"},
    {"min_p", "general.sampling.min_p"},
    {"repetition_penalty", "general.sampling.penalty_repeat"},
};

// GGUF keeps the factors of scaled RoPE as tensors.
constexpr Alias kTensors[] = {
    {"rope_parameters.divisors", "rope_freqs.weight"},
    {"rope_parameters.short_factor", "rope_factors_short.weight"},
    {"rope_parameters.long_factor", "rope_factors_long.weight"},
};

std::optional<std::vector<double>> read_list(const GgufFile& file, const char* name) {
  const auto found = file.tensors().find(name);
  if (found == file.tensors().end()) return std::nullopt;
  const TensorView& tensor = found->second;
  if (tensor.shape.size() != 1) fail("{}: tensor '{}' must be a list", file.path().string(), name);
  std::vector<float> values(tensor.shape[0]);
  dequantize(tensor.type, tensor.bytes.data(), values);
  return std::vector<double>(values.begin(), values.end());
}

void read_rope_kind(const GgufFile& file, const std::string& family, Settings& settings) {
  const std::string kind_key = family + ".rope.scaling.type";
  const bool scaled = settings.number("rope_parameters.factor", 0, 1e9, 0) != 0;
  std::string kind(file.string(kind_key).value_or(scaled ? "linear" : "none"));
  if (settings.has("rope_parameters.long_factor")) kind = "longrope";
  settings.set("rope_parameters.rope_type", kind_key, kind == "none" ? "default" : kind);

  const auto set_number = [&](const char* key, const std::string& in_gguf) {
    if (const auto value = file.number(in_gguf)) settings.set(key, in_gguf, *value);
  };
  if (kind == "longrope") {
    set_number("rope_parameters.attention_factor", family + ".rope.scaling.attn_factor");
  }
  if (kind == "none" && file.number(family + ".rope.scale_linear")) {  // From before 2024.
    settings.set("rope_parameters.rope_type", kind_key, "linear");
    set_number("rope_parameters.factor", family + ".rope.scale_linear");
  }
  if (settings.has("rope_parameters.mscale_all_dim"))
    settings.set("rope_parameters.mscale", "", 1.0);
}

}  // namespace

Settings Settings::from_gguf(const GgufFile& file) {
  Settings settings(file.path().string());
  const std::optional<std::string> name(file.string("general.architecture"));
  settings.set("model_type", "general.architecture", name);
  const std::string family = settings.text("model_type");
  find_family(family, settings.origin());  // Others may have lists where these have numbers.

  for (const Alias& alias : kNumbers) {
    const std::string key = (alias.in_gguf[0] == '.' ? family : "") + alias.in_gguf;
    settings.set(alias.key, key, file.number(key));
  }
  for (const Alias& alias : kTensors) {
    settings.set(alias.key, alias.in_gguf, read_list(file, alias.in_gguf));
  }
  settings.set("rope_parameters", "", Section());
  read_rope_kind(file, family, settings);

  const auto embedding = file.tensors().find("token_embd.weight");
  if (embedding == file.tensors().end() || embedding->second.shape.empty()) {
    fail("{} has no tensor 'token_embd.weight', so it holds no language model", settings.origin());
  }
  settings.set("vocab_size", embedding->first, static_cast<double>(embedding->second.shape[0]));
  settings.set("tie_word_embeddings", "", !file.tensors().contains("output.weight"));
  return settings;
}

}  // namespace weft
