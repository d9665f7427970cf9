"""Tiny seeded models of every family, scaled so that each part of them shows in the logits."""

import copy
import json
import random
import re
from dataclasses import dataclass, field, replace

import torch
from transformers import AutoConfig, AutoModelForCausalLM, AutoModelForImageTextToText

# No multiple of a vector's width, so that the last strip of the output matrix is ragged.
VOCABULARY = 301
TOKENS = random.Random(1).choices(range(VOCABULARY), k=530)

BASE = {
    "vocab_size": VOCABULARY,
    "hidden_size": 128,
    "intermediate_size": 200,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "max_position_embeddings": 2048,
    "rms_norm_eps": 0.01,
    "tie_word_embeddings": False,
    "bos_token_id": 1,
    "eos_token_id": 2,
    "pad_token_id": None,
}
# The spread of a product's outputs, for inputs of spread 1. Scores then spread by about 2.5.
GAINS = {
    r"\.(q|k|qkv)_proj\.": 1.5,
    r"experts\.down_proj": 0.07,
    r"\.(o|down)_proj\.": 0.1,
    r"linear_attn\.out_proj": 0.25,
    # A sharp router gives little weight to its last choice, which rounding may change.
    r"(mlp\.gate|router)\.(weight|bias)": 3.0,
    r"router\.proj": 3.0 * BASE["hidden_size"] ** 0.5,  # Gemma divides its input by that root.
    r"shared_expert_gate|in_proj_[ab]": 3.0,
}
# The mean and spread of vectors, other than biases.
VECTORS = {
    "sinks": (4.0, 1.5),
    "A_log": (-1.0, 1.0),
    "dt_bias": (-2.0, 1.5),
    "layer_scalar": (0.7, 0.05),
    r"self_attn\..*norm": (1.4, 0.35),
    r"norm|scale": (1.0, 0.35),
}


@dataclass
class Recipe:
    family: str
    settings: dict
    # Changes to the settings, each of which takes away one thing that the recipe is there to test.
    faults: list = field(default_factory=list)
    # Changes that only the reference gets, and options that only Weft gets.
    forced: dict = field(default_factory=dict)
    options: dict = field(default_factory=dict)
    # What becomes of the settings that GGUF has no key for. None if the model cannot be converted.
    in_gguf: dict | None = field(default_factory=dict)


def rope(kind="default", theta=10000.0, **parameters):
    return {"rope_parameters": {"rope_type": kind, "rope_theta": theta, **parameters}}


def yarn(**changes):
    return rope("yarn", 1e6, **{"factor": 4.0, "original_max_position_embeddings": 512, **changes})


LLAMA3 = {
    "factor": 8.0,
    "low_freq_factor": 1.0,
    "high_freq_factor": 4.0,
    "original_max_position_embeddings": 256,
}
SHORT = [1 + i / 20 for i in range(12)]
LONG = [1 + 1.5 * i for i in range(12)]


def long_rope(short=SHORT, long=LONG, **changes):
    factors = {"short_factor": short, "long_factor": long}
    return rope("longrope", partial_rotary_factor=0.75, **factors, **changes)


PHI4_MINI = {"tie_word_embeddings": True, "original_max_position_embeddings": 544, **long_rope()}
WINDOWED = {"use_sliding_window": True, "sliding_window": 21, "max_window_layers": 1}

SLIDING, FULL, LINEAR = "sliding_attention", "full_attention", "linear_attention"


def ministral3(**changes):
    scaling = {"factor": 16.0, "original_max_position_embeddings": 128, "llama_4_scaling_beta": 0.3}
    return yarn(**scaling | {"mscale": 1.0, "mscale_all_dim": 1.0} | changes)


def ropes(sliding, full):
    return {"rope_parameters": {SLIDING: sliding["rope_parameters"], FULL: full["rope_parameters"]}}


def proportional(share=0.25):
    return rope("proportional", 1e4, partial_rotary_factor=share)


LINEAR_ROPE = rope("linear", 1e6, factor=8.0)
GEMMA = {"tie_word_embeddings": True, "head_dim": 48, "sliding_window": 21}
GEMMA4 = GEMMA | {"final_logit_softcapping": 4.0, **ropes(rope(theta=500.0), proportional())}
QWEN3_MOE = {"num_experts": 6, "num_experts_per_tok": 3, "moe_intermediate_size": 40}
QWEN35 = {
    "head_dim": 64,
    "linear_num_key_heads": 2,
    "linear_num_value_heads": 6,
    "linear_key_head_dim": 32,
    "linear_value_head_dim": 16,
    **rope(partial_rotary_factor=0.25, mrope_section=[3, 3, 2], mrope_interleaved=True),
}

RECIPES = {
    "llama2": Recipe("llama", {"num_key_value_heads": 4}, [{"rms_norm_eps": 1e-6}]),
    "llama3": Recipe(
        "llama",
        rope("llama3", 5e5, **LLAMA3),
        [rope(theta=5e5), rope("llama3", **LLAMA3), rope("linear", 5e5, factor=8.0)],
    ),
    "llama-linear": Recipe("llama", rope("linear", factor=4.0), [rope()]),
    "llama-biases": Recipe("llama", {"attention_bias": True, "mlp_bias": True}),
    "qwen2": Recipe("qwen2", {"num_key_value_heads": 1, **rope(theta=1e6)}, [rope()]),
    "qwen2-yarn": Recipe(
        "qwen2", yarn(), [yarn(attention_factor=1.0), yarn(beta_fast=8), yarn(truncate=False)]
    ),
    "qwen2-window": Recipe(
        "qwen2",
        WINDOWED,
        [{"use_sliding_window": False}, {"max_window_layers": 0}, {"sliding_window": 20}],
        in_gguf=None,
    ),
    "qwen3": Recipe("qwen3", {"head_dim": 48, "num_attention_heads": 6, **rope(theta=1e6)}),
    "phi3": Recipe(
        "phi3",
        {"sliding_window": 45, "num_key_value_heads": 4},
        [{"sliding_window": None}, {"sliding_window": 46}],
    ),
    # transformers picks the factors by the length so far, and Weft by max_seq_len.
    "phi4-mini-short": Recipe(
        "phi3",
        PHI4_MINI,
        [long_rope(short=LONG), long_rope(short=[1.0] * 12), long_rope(attention_factor=1.0)],
        options={"max_seq_len": 544},
    ),
    "phi4-mini-long": Recipe(
        "phi3", PHI4_MINI, [long_rope()], long_rope(short=LONG), options={"max_seq_len": 545}
    ),
    "mistral": Recipe(
        "mistral",
        {"sliding_window": 21, "head_dim": 48},
        [{"sliding_window": None}, {"sliding_window": 20}],
        in_gguf={"sliding_window": None},
    ),
    "ministral": Recipe(
        "ministral",
        {"sliding_window": 21, "head_dim": 32, "layer_types": [FULL, SLIDING]},
        [{"layer_types": [SLIDING] * 2}, {"layer_types": [FULL] * 2}],
        in_gguf={"layer_types": [FULL] * 2},
    ),
    "ministral3": Recipe(
        "ministral3",
        {"head_dim": 48, **ministral3()},
        [ministral3(llama_4_scaling_beta=0.0), ministral3(mscale_all_dim=0.0)],
    ),
    "mixtral": Recipe(
        "mixtral",
        {"num_local_experts": 5, "num_experts_per_tok": 2, "intermediate_size": 72},
        [{"num_experts_per_tok": 1}],
    ),
    "qwen3-moe": Recipe(
        "qwen3_moe",
        QWEN3_MOE | {"head_dim": 48, "norm_topk_prob": True},
        [{"num_experts_per_tok": 1}],
    ),
    "qwen3-moe-mixed": Recipe(
        "qwen3_moe",
        QWEN3_MOE
        | {"num_hidden_layers": 4, "decoder_sparse_step": 2, "mlp_only_layers": [3]}
        | {"num_experts": 40, "num_experts_per_tok": 2, **WINDOWED},
        [{"norm_topk_prob": True}, {"use_sliding_window": False}],
        in_gguf=None,
    ),
    "gemma2": Recipe(
        "gemma2",
        GEMMA
        | {"query_pre_attn_scalar": 12, "attn_logit_softcapping": 5.0}
        | {"final_logit_softcapping": 6.0},
        [
            {"query_pre_attn_scalar": 48},
            {"attn_logit_softcapping": None},
            {"final_logit_softcapping": None},
            {"hidden_activation": "silu"},
            {"layer_types": [FULL, SLIDING]},
            {"sliding_window": 20},
        ],
        in_gguf={"query_pre_attn_scalar": 48},
    ),
    "gemma3": Recipe(
        "gemma3_text",
        GEMMA | {"num_hidden_layers": 6, "query_pre_attn_scalar": 24, **ropes(rope(), LINEAR_ROPE)},
        [
            {"query_pre_attn_scalar": 48},
            {"layer_types": [SLIDING] * 6},
            {"sliding_window": 20},
            ropes(LINEAR_ROPE, LINEAR_ROPE),
            ropes(rope(), rope(theta=1e6)),
        ],
        in_gguf={"query_pre_attn_scalar": 48},
    ),
    "gemma4-shared": Recipe(
        "gemma4_text",
        GEMMA4
        | {"num_hidden_layers": 5, "layer_types": [SLIDING, FULL, SLIDING, SLIDING, FULL]}
        | {"global_head_dim": 96, "num_kv_shared_layers": 2, "use_double_wide_mlp": True}
        | {"hidden_size_per_layer_input": 24, "vocab_size_per_layer_input": VOCABULARY},
        [{"final_logit_softcapping": None}, ropes(rope(theta=500.0), proportional(1.0))],
    ),
    "gemma4-moe": Recipe(
        "gemma4_text",
        GEMMA4
        | {"layer_types": [SLIDING, FULL], "hidden_size_per_layer_input": 0}
        | {"attention_k_eq_v": True, "num_global_key_value_heads": 1, "global_head_dim": 512}
        | {"enable_moe_block": True, "num_experts": 6, "top_k_experts": 3}
        | {"moe_intermediate_size": 40},
        [{"top_k_experts": 1}, {"sliding_window": 20}, ropes(rope(), proportional())],
    ),
    "gpt-oss": Recipe(
        "gpt_oss",
        {"head_dim": 48, "sliding_window": 21, "intermediate_size": 96, "swiglu_limit": 1.0}
        | {"num_local_experts": 6, "num_experts_per_tok": 3, **yarn(truncate=False)},
        [{"swiglu_limit": 7.0}, {"swiglu_alpha": 0.5}, {"layer_types": [FULL, SLIDING]}, yarn()],
        in_gguf={"swiglu_limit": 7.0},
    ),
    "qwen3.5": Recipe(
        "qwen3_5_text",
        QWEN35 | {"num_hidden_layers": 3, "layer_types": [LINEAR, FULL, LINEAR]},
        [rope(partial_rotary_factor=0.5)],
    ),
    "qwen3.5-moe": Recipe(
        "qwen3_5_moe_text",
        QWEN35 | QWEN3_MOE | {"layer_types": [LINEAR, FULL], "shared_expert_intermediate_size": 56},
        [{"num_experts_per_tok": 1}],
    ),
}


def first_match(table, name, default=None):
    return next((value for pattern, value in table.items() if re.search(pattern, name)), default)


def gain_of(name):
    return first_match(GAINS, name, 1.0)


def is_stored_less_one(model, name):
    """Such a norm multiplies by 1 + weight."""
    kind = type(model.get_submodule(name.rpartition(".")[0])).__name__
    return re.fullmatch("(Gemma[23]|Qwen3_5(Moe)?)RMSNorm", kind) is not None


def weights_of(model):
    scalars = [(name, x) for name, x in model.named_buffers() if name.endswith("layer_scalar")]
    return [*model.named_parameters(), *scalars]


def scaled(model, name, noise):
    text = model.config.get_text_config()
    family = text.model_type
    gain = gain_of(name)
    if name.endswith((".bias", "proj_bias")):
        return 0.5 * gain * noise
    if noise.dim() > 1:
        is_transposed = family == "gpt_oss" and noise.dim() == 3
        return gain * noise / noise.shape[-2 if is_transposed else -1] ** 0.5
    mean, spread = first_match(VECTORS, name, (1.0, 0.35))
    values = mean + spread * noise
    if family.startswith("gemma4") and re.search("[qk]_norm", name):
        values /= len(noise) ** 0.25  # Nothing else scales its scores.
    if family.startswith("gemma") and re.search(r"\.post_.*norm\.", name):
        values *= 0.7 if "attention" in name else 0.55
    if name.endswith(f".{text.num_hidden_layers - 1}.layer_scalar"):
        values *= 0.25  # The final norm would undo it, but for its epsilon.
    return values - 1 if is_stored_less_one(model, name) else values


@torch.no_grad()
def seeded(model_class, config):
    # Only the plain attention of transformers caps its scores.
    attention = {"attn_implementation": "eager"} if config.model_type == "gemma2" else {}
    model = model_class.from_config(config, dtype=torch.float32, **attention).eval()
    generator = torch.Generator().manual_seed(1)
    for name, weight in weights_of(model):
        weight.copy_(scaled(model, name, torch.randn(weight.shape, generator=generator)))
    return model


def config_of(recipe, **changes):
    return AutoConfig.for_model(recipe.family, **copy.deepcopy(BASE | recipe.settings | changes))


def build(recipe, **changes):
    """The weights depend only on the shapes, so `changes` can alter one setting and no more."""
    return seeded(AutoModelForCausalLM, config_of(recipe, **changes))


def build_multimodal(wrapper, recipe, **settings):
    text = config_of(recipe)
    tied = text.tie_word_embeddings
    config = AutoConfig.for_model(wrapper, text_config=text, tie_word_embeddings=tied, **settings)
    return seeded(AutoModelForImageTextToText, config)


def save(recipe, folder, dtype=torch.float32, **save_options):
    """Writes the model, and returns a float32 reference with the weights as they were stored."""
    stored = build(recipe).to(dtype)
    stored.save_pretrained(folder, **save_options)
    reference = build(recipe, **recipe.forced)
    reference.load_state_dict(stored.state_dict())
    return reference


def as_converted(recipe):
    """The recipe whose reference is what a GGUF file can say of this one."""
    return replace(recipe, forced=recipe.forced | recipe.in_gguf)


def edit_json(path, remove=(), **changes):
    kept = {key: value for key, value in json.loads(path.read_text()).items() if key not in remove}
    path.write_text(json.dumps(kept | changes))
