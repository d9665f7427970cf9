#include "model/family.h"

#include "base/error.h"

namespace weft {
namespace {

constexpr Family kFamilies[] = {
    {
        .name = "llama",
        .models = "Llama 2 and 3, SmolLM2",
        .interleaved_in_gguf = true,
    },
    {
        .name = "qwen2",
        .models = "Qwen2, Qwen2.5",
        .windows = WindowRule::UpperLayersOnRequest,
    },
    {
        .name = "qwen3",
        .models = "Qwen3",
        .head_norms = true,
        .windows = WindowRule::UpperLayersOnRequest,
        .default_head_size = 128,
    },
    {
        .name = "phi3",
        .models = "Phi-3, Phi-4-mini",
        .fused_gate_up = true,
        .windows = WindowRule::AllLayers,
        .default_epsilon = 1e-5f,
    },
};

}  // namespace

const Family& find_family(std::string_view name, std::string_view origin) {
  std::string known;
  for (const Family& family : kFamilies) {
    if (family.name == name) return family;
    known += fmt::format("{}{} ({})", known.empty() ? "" : ", ", family.name, family.models);
  }
  fail("{}: unknown model family '{:.100}'; Weft runs {}", origin, name, known);
}

const TensorNames kHuggingFaceNames = {
    .embedding = "model.embed_tokens",
    .output_norm = "model.norm",
    .output = "lm_head",
    .layer_prefix = "model.layers.",
    .attention_norm = "input_layernorm",
    .q = "self_attn.q_proj",
    .k = "self_attn.k_proj",
    .v = "self_attn.v_proj",
    .qkv = "self_attn.qkv_proj",
    .q_norm = "self_attn.q_norm",
    .k_norm = "self_attn.k_norm",
    .attention_out = "self_attn.o_proj",
    .feed_forward_norm = "post_attention_layernorm",
    .gate = "mlp.gate_proj",
    .up = "mlp.up_proj",
    .gate_up = "mlp.gate_up_proj",
    .down = "mlp.down_proj",
};

const TensorNames kGgufNames = {
    .embedding = "token_embd",
    .output_norm = "output_norm",
    .output = "output",
    .layer_prefix = "blk.",
    .attention_norm = "attn_norm",
    .q = "attn_q",
    .k = "attn_k",
    .v = "attn_v",
    .qkv = "attn_qkv",
    .q_norm = "attn_q_norm",
    .k_norm = "attn_k_norm",
    .attention_out = "attn_output",
    .feed_forward_norm = "ffn_norm",
    .gate = "ffn_gate",
    .up = "ffn_up",
    .gate_up = "ffn_up",
    .down = "ffn_down",
};

}  // namespace weft
