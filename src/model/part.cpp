#include "model/part.h"

namespace weft {

std::span<const PartName> common_part_names() {
  using enum Part;
  static constexpr PartName kNames[] = {
      {Embedding, "embed_tokens.weight", "token_embd.weight"},
      {OutputNorm, "norm.weight", "output_norm.weight"},
      {LayerInputEmbedding, "embed_tokens_per_layer.weight", "per_layer_token_embd.weight"},
      {LayerInputProjection, "per_layer_model_projection.weight", "per_layer_model_proj.weight"},
      {LayerInputNorm, "per_layer_projection_norm.weight", "per_layer_proj_norm.weight"},

      {MixerNorm, "input_layernorm.weight", "attn_norm.weight"},
      {MixerOut, "self_attn.o_proj.weight", "attn_output.weight"},
      {MixerGate, "linear_attn.in_proj_z.weight", "attn_gate.weight"},
      {PostMixerNorm, "post_attention_layernorm.weight", "post_attention_norm.weight"},

      {Query, "self_attn.q_proj.weight", "attn_q.weight"},
      {Key, "self_attn.k_proj.weight", "attn_k.weight"},
      {Value, "self_attn.v_proj.weight", "attn_v.weight"},
      {FusedQkv, "self_attn.qkv_proj.weight", "attn_qkv.weight"},
      {QueryNorm, "self_attn.q_norm.weight", "attn_q_norm.weight"},
      {KeyNorm, "self_attn.k_norm.weight", "attn_k_norm.weight"},
      {Sinks, "self_attn.sinks", "attn_sinks.weight"},

      {RecurrentQkv, "linear_attn.in_proj_qkv.weight", "attn_qkv.weight"},
      {RecurrentOut, "linear_attn.out_proj.weight", "ssm_out.weight"},
      {Decay, "linear_attn.in_proj_a.weight", "ssm_alpha.weight"},
      {Strength, "linear_attn.in_proj_b.weight", "ssm_beta.weight"},
      {Convolution, "linear_attn.conv1d.weight", "ssm_conv1d.weight"},
      {DecayRates, "linear_attn.A_log", "ssm_a"},
      {DecayBias, "linear_attn.dt_bias", "ssm_dt.bias"},
      {RecurrentNorm, "linear_attn.norm.weight", "ssm_norm.weight"},

      {FeedForwardNorm, "post_attention_layernorm.weight", "ffn_norm.weight"},
      {Gate, "mlp.gate_proj.weight", "ffn_gate.weight"},
      {Up, "mlp.up_proj.weight", "ffn_up.weight"},
      {FusedGateUp, "mlp.gate_up_proj.weight", "ffn_up.weight"},
      {Down, "mlp.down_proj.weight", "ffn_down.weight"},
      {PostFeedForwardNorm, "post_feedforward_layernorm.weight", "post_ffw_norm.weight"},

      {Router, "mlp.gate.weight", "ffn_gate_inp.weight"},
      {RouterNorm, "router.scale", "ffn_gate_inp.scale"},
      {ExpertsNorm, "pre_feedforward_layernorm_2.weight", "pre_ffw_norm_2.weight"},
      {ExpertGate, "mlp.experts.{}.gate_proj.weight", "ffn_gate_exps.weight"},
      {ExpertUp, "mlp.experts.{}.up_proj.weight", "ffn_up_exps.weight"},
      {FusedExpertGateUp, "mlp.experts.gate_up_proj", "ffn_gate_up_exps.weight"},
      {ExpertDown, "mlp.experts.{}.down_proj.weight", "ffn_down_exps.weight"},
      {ExpertDown, "mlp.experts.down_proj", ""},
      {ExpertScales, "router.per_expert_scale", "ffn_down_exps.scale"},
      {PostExpertsNorm, "post_feedforward_layernorm_2.weight", "post_ffw_norm_2.weight"},
      {PostDenseNorm, "post_feedforward_layernorm_1.weight", "post_ffw_norm_1.weight"},
      {DenseGate, "mlp.shared_expert_gate.weight", "ffn_gate_inp_shexp.weight"},

      {LayerInputGate, "per_layer_input_gate.weight", "inp_gate.weight"},
      {LayerInputOut, "per_layer_projection.weight", "proj.weight"},
      {PostLayerInputNorm, "post_per_layer_input_norm.weight", "post_norm.weight"},
      {OutputScale, "layer_scalar", "layer_output_scale.weight"},
  };
  return kNames;
}

}  // namespace weft
