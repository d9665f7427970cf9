#include "model/family.h"

#include "base/error.h"

namespace weft {
namespace {

constexpr PartName kMixtralNames[] = {
    {Part::Router, "block_sparse_moe.gate.weight", "ffn_gate_inp.weight"},
    {Part::Router, "mlp.gate.weight", ""},
    {Part::ExpertGate, "block_sparse_moe.experts.{}.w1.weight", "ffn_gate_exps.weight"},
    {Part::ExpertUp, "block_sparse_moe.experts.{}.w3.weight", "ffn_up_exps.weight"},
    {Part::ExpertDown, "block_sparse_moe.experts.{}.w2.weight", "ffn_down_exps.weight"},
    {Part::ExpertGate, "", "ffn_gate.{}.weight"},
    {Part::ExpertUp, "", "ffn_up.{}.weight"},
    {Part::ExpertDown, "mlp.experts.down_proj", "ffn_down.{}.weight"},
};

constexpr PartName kGemmaNames[] = {
    {Part::FeedForwardNorm, "pre_feedforward_layernorm.weight", "ffn_norm.weight"},
    {Part::Router, "router.proj.weight", "ffn_gate_inp.weight"},
    {Part::ExpertGate, "experts.{}.gate_proj.weight", "ffn_gate_exps.weight"},
    {Part::ExpertUp, "experts.{}.up_proj.weight", "ffn_up_exps.weight"},
    {Part::FusedExpertGateUp, "experts.gate_up_proj", "ffn_gate_up_exps.weight"},
    {Part::ExpertDown, "experts.down_proj", "ffn_down_exps.weight"},
    {Part::ExpertDown, "experts.{}.down_proj.weight", ""},
};

constexpr PartName kGptOssNames[] = {
    {Part::FeedForwardNorm, "post_attention_layernorm.weight", "post_attention_norm.weight"},
    {Part::Router, "mlp.router.weight", "ffn_gate_inp.weight"},
    {Part::ExpertDown, "mlp.experts.down_proj", "ffn_down_exps.weight"},
};

constexpr PartName kQwen35Names[] = {
    {Part::FeedForwardNorm, "post_attention_layernorm.weight", "post_attention_norm.weight"},
};

constexpr PartName kQwen35MoeNames[] = {
    kQwen35Names[0],
    {Part::Gate, "mlp.shared_expert.gate_proj.weight", "ffn_gate_shexp.weight"},
    {Part::Up, "mlp.shared_expert.up_proj.weight", "ffn_up_shexp.weight"},
    {Part::Down, "mlp.shared_expert.down_proj.weight", "ffn_down_shexp.weight"},
};

constexpr Design kGemma4 = {
    .windows = WindowRule::Pattern,
    .local_rope = true,
    .query_scale = QueryScale::None,
    .head_norms = true,
    .value_norm = true,
    .global_heads = true,
    .gating = Gating::Kind::GeluTanh,
    .experts = Experts::BesideNormedBlock,
    .post_norms = true,
    .scaled_embedding = true,
    .layer_inputs = true,
    .capped_logits = true,
    .names = kGemmaNames,
};

// Old releases of transformers saved only those settings of a text_config that differ from these.
constexpr std::string_view kMistralDefaults = R"({
    "vocab_size": 32000, "hidden_size": 4096, "intermediate_size": 14336, "num_hidden_layers": 32,
    "num_attention_heads": 32, "num_key_value_heads": 8, "max_position_embeddings": 131072,
    "sliding_window": 4096})";

// The defaults are those of each family's class in transformers.
constexpr Family kFamilies[] = {
    {
        .name = "llama",
        .gguf_name = "llama",
        .models = "Llama 2 and 3, SmolLM2",
        .design = {.gguf = {.interleaved_heads = true}},
    },
    {
        .name = "qwen2",
        .gguf_name = "qwen2",
        .models = "Qwen2, Qwen2.5",
        .design = {.windows = WindowRule::UpperLayersOnRequest},
        .defaults = R"({"sliding_window": 4096})",
    },
    {
        .name = "qwen3",
        .gguf_name = "qwen3",
        .models = "Qwen3",
        .design = {.windows = WindowRule::UpperLayersOnRequest, .head_norms = true},
        .defaults = R"({"sliding_window": 4096, "head_dim": 128})",
    },
    {
        .name = "qwen3_moe",
        .gguf_name = "qwen3moe",
        .models = "Qwen3 with experts",
        .design = {.windows = WindowRule::AllLayersOnRequest,
                   .head_norms = true,
                   .experts = Experts::Alone},
        .defaults = R"({
            "num_key_value_heads": 4, "sliding_window": 4096, "num_experts": 128,
            "num_experts_per_tok": 8, "moe_intermediate_size": 768, "norm_topk_prob": false})",
    },
    {
        .name = "qwen3_5_text",
        .gguf_name = "qwen35",
        .models = "Qwen3.5",
        .design = {.head_norms = true,
                   .gated_attention = true,
                   .recurrent = true,
                   .norms_less_one = true,
                   .names = kQwen35Names},
        .defaults = R"({"num_key_value_heads": 4, "head_dim": 256, "partial_rotary_factor": 0.25})",
    },
    {
        .name = "qwen3_5_moe_text",
        .gguf_name = "qwen35moe",
        .models = "Qwen3.5 with experts",
        .design = {.head_norms = true,
                   .gated_attention = true,
                   .recurrent = true,
                   .experts = Experts::BesideGatedBlock,
                   .norms_less_one = true,
                   .names = kQwen35MoeNames},
        .defaults = R"({
            "num_key_value_heads": 2, "head_dim": 256, "partial_rotary_factor": 0.25,
            "num_experts": 256, "num_experts_per_tok": 8, "moe_intermediate_size": 512,
            "shared_expert_intermediate_size": 512})",
    },
    {
        .name = "phi3",
        .gguf_name = "phi3",
        .models = "Phi-3, Phi-4-mini",
        .design = {.windows = WindowRule::AllLayers, .fused_gate_up = true},
        .defaults = R"({"rms_norm_eps": 1e-5})",
    },
    {
        .name = "mistral",
        .models = "Mistral 7B, Nemo and Small",
        .design = {.windows = WindowRule::AllLayers},
        .defaults = kMistralDefaults,
    },
    {
        .name = "ministral",
        .models = "Ministral 8B",
        .design = {.windows = WindowRule::AllLayers},
        .defaults = kMistralDefaults,
    },
    {
        .name = "ministral3",
        .gguf_name = "mistral3",
        .models = "Ministral 3, and Mistral Small 3.1 as GGUF",
        .design = {.windows = WindowRule::AllLayers, .gguf = {.interleaved_heads = true}},
        .defaults = R"({
            "num_key_value_heads": 8, "head_dim": 128, "max_position_embeddings": 262144,
            "rms_norm_eps": 1e-5, "rope_theta": 1e6,
            "rope_parameters": {
              "rope_type": "yarn", "factor": 16, "original_max_position_embeddings": 16384,
              "mscale": 1, "mscale_all_dim": 1, "llama_4_scaling_beta": 0.1}})",
    },
    {
        .name = "mixtral",
        .models = "Mixtral",
        .design = {.windows = WindowRule::AllLayers,
                   .experts = Experts::Alone,
                   .gguf = {.interleaved_heads = true},
                   .names = kMixtralNames},
        .defaults = R"({
            "num_key_value_heads": 8, "rms_norm_eps": 1e-5, "rope_theta": 1e6, "num_experts": 8,
            "num_experts_per_tok": 2})",
    },
    {
        .name = "gemma2",
        .gguf_name = "gemma2",
        .models = "Gemma 2",
        .design = {.windows = WindowRule::Pattern,
                   .query_scale = QueryScale::BySetting,
                   .capped_scores = true,
                   .gating = Gating::Kind::GeluTanh,
                   .post_norms = true,
                   .norms_less_one = true,
                   .scaled_embedding = true,
                   .capped_logits = true,
                   .gguf = {.layers_of_27b = 46},
                   .names = kGemmaNames},
        .defaults = R"({
            "num_key_value_heads": 4, "head_dim": 256, "max_position_embeddings": 8192,
            "tie_word_embeddings": true, "query_pre_attn_scalar": 256, "sliding_window": 4096,
            "sliding_window_pattern": 2, "attn_logit_softcapping": 50,
            "final_logit_softcapping": 30})",
        .gguf_defaults = R"({
            "sliding_window": 4096, "sliding_window_pattern": 2, "attn_logit_softcapping": 50,
            "final_logit_softcapping": 30})",
    },
    {
        .name = "gemma3_text",
        .gguf_name = "gemma3",
        .models = "Gemma 3",
        .design = {.windows = WindowRule::Pattern,
                   .local_rope = true,
                   .query_scale = QueryScale::BySetting,
                   .head_norms = true,
                   .gating = Gating::Kind::GeluTanh,
                   .post_norms = true,
                   .norms_less_one = true,
                   .scaled_embedding = true,
                   .capped_logits = true,
                   .gguf = {.layers_of_27b = 62},
                   .names = kGemmaNames},
        .defaults = R"({
            "vocab_size": 262208, "hidden_size": 2304, "intermediate_size": 9216,
            "num_hidden_layers": 26, "num_attention_heads": 8, "num_key_value_heads": 4,
            "head_dim": 256, "max_position_embeddings": 131072, "tie_word_embeddings": true,
            "query_pre_attn_scalar": 256, "sliding_window": 4096, "sliding_window_pattern": 6,
            "rope_theta": 1e6})",
        .gguf_defaults = R"({"sliding_window_pattern": 6})",
    },
    {
        .name = "gemma4_text",
        .gguf_name = "gemma4",
        .models = "Gemma 4",
        .design = kGemma4,
        .defaults = R"({
            "vocab_size": 262144, "num_attention_heads": 8, "num_key_value_heads": 4,
            "head_dim": 256, "max_position_embeddings": 131072, "tie_word_embeddings": true,
            "sliding_window": 512, "sliding_window_pattern": 6, "enable_moe_block": false,
            "hidden_size_per_layer_input": 256, "vocab_size_per_layer_input": 262144,
            "rope_parameters": {"full_attention": {
              "rope_type": "proportional", "partial_rotary_factor": 0.25, "rope_theta": 1e6}}})",
    },
    {
        .name = "gemma4_unified_text",
        .models = "Gemma 4 without towers",
        .design = kGemma4,
        .defaults = R"({
            "vocab_size": 262144, "num_attention_heads": 8, "num_key_value_heads": 4,
            "head_dim": 256, "max_position_embeddings": 262144, "tie_word_embeddings": true,
            "sliding_window": 1024, "sliding_window_pattern": 6, "enable_moe_block": false,
            "rope_parameters": {"full_attention": {
              "rope_type": "proportional", "partial_rotary_factor": 0.25, "rope_theta": 1e6}}})",
    },
    {
        .name = "gpt_oss",
        .gguf_name = "gpt-oss",
        .models = "gpt-oss",
        .design = {.windows = WindowRule::Pattern,
                   .sinks = true,
                   .gating = Gating::Kind::ClampedSilu,
                   .experts = Experts::Alone,
                   .interleaved_experts = true,
                   .gguf = {.smooth_yarn = true},
                   .names = kGptOssNames},
        .defaults = R"({
            "num_key_value_heads": 8, "head_dim": 64, "max_position_embeddings": 131072,
            "rms_norm_eps": 1e-5, "sliding_window": 128, "sliding_window_pattern": 2,
            "num_experts": 128, "num_experts_per_tok": 4, "rope_theta": 150000,
            "rope_parameters": {
              "rope_type": "yarn", "factor": 32, "original_max_position_embeddings": 4096,
              "truncate": false}})",
        .gguf_defaults = R"({"sliding_window_pattern": 2})",
    },
};

constexpr Wrapper kWrappers[] = {
    {.name = "mistral3", .text_family = "mistral", .ties_embeddings = true},
    {.name = "gemma3", .text_family = "gemma3_text", .ties_embeddings = true},
    {.name = "gemma4", .text_family = "gemma4_text", .ties_embeddings = true},
    {.name = "gemma4_unified", .text_family = "gemma4_unified_text", .ties_embeddings = true},
    {.name = "qwen3_5", .text_family = "qwen3_5_text"},
    {.name = "qwen3_5_moe", .text_family = "qwen3_5_moe_text"},
};

const Family& find_by(std::string_view Family::* key, std::string_view name,
                      std::string_view origin) {
  std::string known;
  for (const Family& family : kFamilies) {
    if ((family.*key).empty()) continue;
    if (family.*key == name) return family;
    known += fmt::format("{}{}", known.empty() ? "" : ", ", family.*key);
  }
  fail("{}: unknown model family '{:.100}'; Weft runs {}", origin, name, known);
}

}  // namespace

const Family& find_family(std::string_view name, std::string_view origin) {
  return find_by(&Family::name, name, origin);
}

const Family& find_gguf_family(std::string_view name, std::string_view origin) {
  return find_by(&Family::gguf_name, name, origin);
}

const Wrapper* find_wrapper(std::string_view name) {
  for (const Wrapper& wrapper : kWrappers) {
    if (wrapper.name == name) return &wrapper;
  }
  return nullptr;
}

}  // namespace weft
