"""Tiny seeded models of every family, scaled so that each part of them shows in the logits."""

import copy
import json
import random
from dataclasses import dataclass, field

import torch
from transformers import AutoConfig, AutoModelForCausalLM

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
GAINS = {"q_proj": 1.5, "k_proj": 1.5, "qkv_proj": 1.5, "o_proj": 0.1, "down_proj": 0.1}


@dataclass
class Recipe:
    family: str
    settings: dict
    # Changes to the settings, each of which takes away one thing that the recipe is there to test.
    faults: list = field(default_factory=list)
    # Changes that only the reference gets, and options that only Weft gets.
    forced: dict = field(default_factory=dict)
    options: dict = field(default_factory=dict)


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
}


def gain_of(name):
    return GAINS.get(name.split(".")[-2], 1.0)


@torch.no_grad()
def build(recipe, **changes):
    """The weights depend only on the shapes, so `changes` can alter one setting and no more."""
    settings = copy.deepcopy(BASE | recipe.settings | changes)
    config = AutoConfig.for_model(recipe.family, **settings)
    model = AutoModelForCausalLM.from_config(config, dtype=torch.float32).eval()
    generator = torch.Generator().manual_seed(1)
    for name, parameter in model.named_parameters():
        noise = torch.randn(parameter.shape, generator=generator)
        if name.endswith("norm.weight"):
            parameter.copy_((1.4 if ".self_attn." in name else 1) + 0.35 * noise)
        elif name.endswith(".bias"):
            parameter.copy_(0.5 * gain_of(name) * noise)
        else:
            parameter.copy_(gain_of(name) * noise / parameter.shape[1] ** 0.5)
    return model


def save(recipe, folder, dtype=torch.float32, **save_options):
    """Writes the model, and returns a float32 reference with the weights as they were stored."""
    stored = build(recipe).to(dtype)
    stored.save_pretrained(folder, **save_options)
    reference = build(recipe, **recipe.forced)
    reference.load_state_dict(stored.state_dict())
    return reference


def edit_json(path, remove=(), **changes):
    kept = {key: value for key, value in json.loads(path.read_text()).items() if key not in remove}
    path.write_text(json.dumps(kept | changes))
