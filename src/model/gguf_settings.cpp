// Puts what a GGUF file says, and what it leaves to its reader, under the keys of config.json.

#include <climits>

#include "base/error.h"
#include "formats/convert.h"
#include "formats/gguf.h"
#include "model/family.h"
#include "model/read_layers.h"
#include "model/settings.h"

namespace weft {
namespace {

struct Alias {
  const char* key;
  const char* in_gguf;  // A leading dot stands after the architecture's name.
};

constexpr Alias kNumbers[] = {
    {"hidden_size", ".embedding_length"},
    {"num_hidden_layers", ".block_count"},
    {"stored_draft_layers", ".nextn_predict_layers"},
    {"num_local_experts", ".expert_count"},
    {"num_experts_per_tok", ".expert_used_count"},
    {"moe_intermediate_size", ".expert_feed_forward_length"},
    {"shared_expert_intermediate_size", ".expert_shared_feed_forward_length"},
    {"head_dim", ".attention.key_length"},
    {"max_position_embeddings", ".context_length"},
    {"rms_norm_eps", ".attention.layer_norm_rms_epsilon"},
    {"sliding_window", ".attention.sliding_window"},
    {"num_kv_shared_layers", ".attention.shared_kv_layers"},
    {"hidden_size_per_layer_input", ".embedding_length_per_layer_input"},
    {"attn_logit_softcapping", ".attn_logit_softcapping"},
    {"final_logit_softcapping", ".final_logit_softcapping"},
    {"full_attention_interval", ".full_attention_interval"},
    {"linear_conv_kernel_dim", ".ssm.conv_kernel"},
    {"linear_key_head_dim", ".ssm.state_size"},
    {"linear_num_key_heads", ".ssm.group_count"},
    {"linear_num_value_heads", ".ssm.time_step_rank"},
    {"rotary_dim", ".rope.dimension_count"},
    {"local_rotary_dim", ".rope.dimension_count_swa"},
    {"rope_local_base_freq", ".rope.freq_base_swa"},
    {"rope_parameters.llama_4_scaling_beta", ".attention.temperature_scale"},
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

// One number, or one for each layer.
constexpr Alias kLayerNumbers[] = {
    {"intermediate_size", ".feed_forward_length"},
    {"num_attention_heads", ".attention.head_count"},
    {"num_key_value_heads", ".attention.head_count_kv"},
};

// GGUF keeps the factors of scaled RoPE as tensors.
constexpr Alias kTensors[] = {
    {"rope_parameters.divisors", "rope_freqs.weight"},
    {"rope_parameters.short_factor", "rope_factors_short.weight"},
    {"rope_parameters.long_factor", "rope_factors_long.weight"},
};

class GgufTranslator {
 public:
  explicit GgufTranslator(const GgufFile& file) : file_(file), settings_(file.path().string()) {}

  Settings translate() {
    const Family& family = read_family();
    for (const Alias& alias : kNumbers) copy_number(alias.key, alias.in_gguf);
    for (const Alias& alias : kTensors) {
      settings_.set(alias.key, alias.in_gguf, read_list(alias.in_gguf));
    }
    read_layer_count();
    for (const Alias& alias : kLayerNumbers) copy_layer_numbers(alias);
    read_layer_types();
    read_rope_kind(family.design);
    read_attention(family.design);
    if (family.design.recurrent) read_recurrent_value_size();
    if (family.design.experts == Experts::BesideNormedBlock) {
      settings_.set("enable_moe_block", "", file_.tensors().contains("blk.0.ffn_gate_inp.weight"));
    }
    read_vocabulary();
    const char* suppressed = "tokenizer.ggml.suppress_tokens";
    settings_.set("suppress_tokens", suppressed, file_.numbers(suppressed));
    return std::move(settings_);
  }

 private:
  std::string full_key(const char* in_gguf) const {
    return (in_gguf[0] == '.' ? architecture_ : "") + in_gguf;
  }

  void copy_number(const std::string& key, const char* in_gguf) {
    settings_.set(key, full_key(in_gguf), file_.number(full_key(in_gguf)));
  }

  const Family& read_family() {
    const std::optional<std::string> name(file_.string("general.architecture"));
    settings_.set("model_type", "general.architecture", name);
    architecture_ = settings_.text("model_type");
    const Family* family = &find_gguf_family(architecture_, settings_.origin());
    const bool has_experts = file_.number(full_key(".expert_count")).value_or(0) > 0;
    if (family->name == "llama" && has_experts) family = &find_family("mixtral", "");
    settings_.set("model_type", "general.architecture", std::string(family->name));
    return *family;
  }

  std::optional<std::vector<double>> read_list(const char* name) const {
    const auto found = file_.tensors().find(name);
    if (found == file_.tensors().end()) return std::nullopt;
    const TensorView& tensor = found->second;
    if (tensor.shape.size() != 1) fail("{}: tensor '{}' must be a list", settings_.origin(), name);
    std::vector<float> values(tensor.shape[0]);
    dequantize(tensor.type, tensor.bytes.data(), values);
    return std::vector<double>(values.begin(), values.end());
  }

  // The count of blocks, like every list by layer, includes the draft layers.
  void read_layer_count() {
    blocks_ = settings_.integer("num_hidden_layers", 1, kMaxLayers);
    layers_ = blocks_ - settings_.integer("stored_draft_layers", 0, blocks_ - 1, 0);
    settings_.set("num_hidden_layers", full_key(".block_count"), static_cast<double>(layers_));
  }

  void check_one_a_block(const std::string& key, size_t entries) const {
    if (entries == static_cast<size_t>(blocks_)) return;
    fail("{}: '{}' has {} entries for {} layers", settings_.origin(), key, entries, blocks_);
  }

  void copy_layer_numbers(const Alias& alias) {
    const std::string key = full_key(alias.in_gguf);
    if (!file_.is_array(key)) return copy_number(alias.key, alias.in_gguf);
    const std::vector<double> values = *file_.numbers(key);
    check_one_a_block(key, values.size());
    for (int i = 0; i < layers_; ++i) {
      settings_.set(fmt::format("per_layer_config.{}.{}", i, alias.key), key, values[i]);
    }
  }

  void read_layer_types() {
    const auto from_flags = [&](const std::string& key, const char* type) {
      const std::vector<bool> flags = *file_.booleans(key);
      check_one_a_block(key, flags.size());
      std::vector<std::string> types(layers_);
      for (int i = 0; i < layers_; ++i) types[i] = flags[i] ? type : "full_attention";
      settings_.set("layer_types", key, types);
    };
    const char* pattern = ".attention.sliding_window_pattern";
    if (file_.is_array(full_key(pattern))) {
      from_flags(full_key(pattern), "sliding_attention");
    } else {
      copy_number("sliding_window_pattern", pattern);
    }
    const std::string recurrent = full_key(".attention.recurrent_layers");
    if (file_.is_array(recurrent)) from_flags(recurrent, "linear_attention");
  }

  void read_rope_kind(const Design& design) {
    settings_.set("rope_parameters", "", Settings::Section());
    const std::string kind_key = full_key(".rope.scaling.type");
    const bool scaled = settings_.number("rope_parameters.factor", 0, 1e9, 0) != 0;
    std::string kind(file_.string(kind_key).value_or(scaled ? "linear" : "none"));
    if (settings_.has("rope_parameters.long_factor")) kind = "longrope";
    if (kind == "longrope") {
      copy_number("rope_parameters.attention_factor", ".rope.scaling.attn_factor");
    }
    if (kind == "none" && file_.number(full_key(".rope.scale_linear"))) {  // From before 2024.
      kind = "linear";
      copy_number("rope_parameters.factor", ".rope.scale_linear");
    }
    settings_.set("rope_parameters.rope_type", kind_key, kind == "none" ? "default" : kind);
    if (settings_.has("rope_parameters.mscale_all_dim")) {
      settings_.set("rope_parameters.mscale", "", 1.0);
    }
    settings_.set("rope_parameters.truncate", "", !design.gguf.smooth_yarn);
  }

  void read_attention(const Design& design) {
    const std::string causal = full_key(".attention.causal");
    settings_.set("use_bidirectional_attention", causal, !file_.boolean(causal).value_or(true));
    if (layers_ == design.gguf.layers_of_27b) {
      const int hidden = settings_.integer("hidden_size", 1, INT_MAX);
      const int heads = settings_.integer("num_attention_heads", 1, hidden);
      settings_.set("query_pre_attn_scalar", "", 1.0 * hidden / heads);
    }
    if (!design.global_heads) return;
    copy_number("global_head_dim", ".attention.key_length");
    copy_number("head_dim", ".attention.key_length_swa");
    for (int i = 0; i < layers_; ++i) {
      const auto has = [&](char which) {
        return file_.tensors().contains(fmt::format("blk.{}.attn_{}.weight", i, which));
      };
      if (has('k') && !has('v')) settings_.set("attention_k_eq_v", "", true);
    }
  }

  void read_recurrent_value_size() {
    copy_number("linear_value_width", ".ssm.inner_size");
    const int heads = settings_.integer("linear_num_value_heads", 1, INT_MAX);
    const int width = settings_.integer("linear_value_width", 1, INT_MAX);
    settings_.set("linear_value_head_dim", full_key(".ssm.inner_size / heads"),
                  1.0 * width / heads);
  }

  void read_vocabulary() {
    const auto copy_rows = [&](const char* key, const char* tensor) {
      const auto found = file_.tensors().find(tensor);
      settings_.set(key, tensor, std::nullopt);
      if (found == file_.tensors().end() || found->second.shape.empty()) return;
      settings_.set(key, tensor, static_cast<double>(found->second.shape[0]));
    };
    copy_rows("vocab_size", "token_embd.weight");
    copy_rows("vocab_size_per_layer_input", "per_layer_token_embd.weight");
    if (!settings_.has("vocab_size")) {
      fail("{} has no tensor 'token_embd.weight', so it holds no language model",
           settings_.origin());
    }
    settings_.set("tie_word_embeddings", "", !file_.tensors().contains("output.weight"));
  }

  const GgufFile& file_;
  Settings settings_;
  std::string architecture_;
  int blocks_ = 0;
  int layers_ = 0;
};

}  // namespace

Settings Settings::from_gguf(const GgufFile& file) { return GgufTranslator(file).translate(); }

}  // namespace weft
