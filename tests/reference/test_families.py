"""Each family, as a tiny seeded model in each form of file, against transformers."""

import re

import pytest
import torch
from gguf_converter import convert
from logits import (
    LIMITS,
    mean_kl,
    reference_logits,
    rounding_inputs,
    same_bits,
    to_bf16,
    weft_logits,
)
from tiny_models import RECIPES, TOKENS, as_converted, build, is_stored_less_one, save, weights_of

STORAGE = {
    "f32": {"dtype": torch.float32},
    "f16": {"dtype": torch.float16},
    "bf16": {"dtype": torch.bfloat16},
    "sharded": {"dtype": torch.bfloat16, "max_shard_size": "200KB"},
}
# Reading a type does not depend on the family, except where tensors are cut apart or turned.
IN_EVERY_STORAGE = ["llama", "qwen2", "qwen3", "phi3", "gpt_oss"]
STORED = [
    (name, storage)
    for name, recipe in RECIPES.items()
    for storage in (STORAGE if recipe.family in IN_EVERY_STORAGE else ["sharded"])
]
CONVERTIBLE = [name for name, recipe in RECIPES.items() if recipe.in_gguf is not None]
# Matrices that gate or route, so that the model still runs on without them.
STEERING = r"(mlp\.gate|router|router\.proj|_gate|in_proj_[ab]|per_layer_model_projection)\.weight"


def assert_agrees(path, reference, recipe, record, label):
    expected = reference_logits(reference, TOKENS)
    for dtype, limit in LIMITS.items():
        actual = weft_logits(path, TOKENS, dtype=dtype, **recipe.options)
        assert record(f"KL, {label}, {dtype}", mean_kl(expected, actual)) < limit


@pytest.mark.parametrize(("name", "storage"), STORED)
def test_safetensors_agree_with_transformers(name, storage, tmp_path, record):
    reference = save(RECIPES[name], tmp_path, **STORAGE[storage])
    assert (len(list(tmp_path.glob("*.safetensors"))) > 2) == (storage == "sharded")
    assert_agrees(tmp_path, reference, RECIPES[name], record, "tiny safetensors (worst)")


@pytest.mark.parametrize("name", CONVERTIBLE)
def test_a_converted_gguf_agrees_with_transformers(name, tmp_path, record):
    reference = save(as_converted(RECIPES[name]), tmp_path)
    path = convert(tmp_path, tmp_path / "tiny.gguf")
    assert_agrees(path, reference, RECIPES[name], record, "tiny GGUF (worst)")


@pytest.mark.parametrize("name", ["llama3", "phi4-mini-long"])
def test_a_split_gguf_agrees_with_transformers(name, tmp_path, record):
    reference = save(RECIPES[name], tmp_path, torch.bfloat16)
    convert(tmp_path, tmp_path / "tiny.gguf", "MOSTLY_BF16", split_max_tensors=5)
    parts = sorted(tmp_path.glob("*.gguf"))
    assert len(parts) > 2
    assert_agrees(parts[0], reference, RECIPES[name], record, "tiny GGUF (worst)")


@pytest.mark.parametrize(
    "name", [name for name in RECIPES if not re.match("llama[2-]|qwen2(-yarn)?$|phi4", name)]
)
def test_decoding_far_into_a_sequence_gives_the_bits_of_one_prefill(name, tmp_path):
    save(RECIPES[name], tmp_path, torch.bfloat16)
    tokens = 2 * TOKENS
    prefilled = weft_logits(tmp_path, tokens, chunk=len(tokens))
    for options in [{"chunk": 1, "threads": 2}, {"chunk": 19, "threads": 3, "neighbours": 2}]:
        assert same_bits(prefilled, weft_logits(tmp_path, tokens, **options)), options


def test_longrope_takes_the_long_factors_when_no_context_is_given(tmp_path):
    expected = reference_logits(save(RECIPES["phi4-mini-long"], tmp_path), TOKENS)
    assert mean_kl(expected, weft_logits(tmp_path, TOKENS, dtype="float32")) < LIMITS["float32"]


def without_effect(model, name, weight):
    """What a weight would be if the engine passed over it, or None for a plain matrix."""
    if name.endswith("bias") or re.search(STEERING, name):
        return torch.zeros_like(weight)
    if name.endswith("sinks"):
        return torch.full_like(weight, -1e4)
    if name.endswith("conv1d.weight"):
        return weight * (torch.arange(weight.shape[-1]) > 0)  # Forgets the oldest token.
    if name.endswith("q_proj.weight") and model.config.model_type.startswith("qwen3_5"):
        is_query = torch.arange(len(weight)) // model.config.head_dim % 2 == 0
        return weight * is_query[:, None]
    if weight.dim() == 1:
        is_offset = name.endswith("A_log") or is_stored_less_one(model, name)
        return torch.full_like(weight, 0 if is_offset else 1)
    return None


@pytest.mark.thorough
@pytest.mark.parametrize("name", RECIPES)
def test_dropping_any_feature_norm_bias_or_gate_moves_the_reference_past_both_limits(name):
    recipe = RECIPES[name]
    model = build(recipe, **recipe.forced)
    expected = reference_logits(model, TOKENS)
    moves = {
        str(fault): mean_kl(expected, reference_logits(build(recipe, **fault), TOKENS))
        for fault in recipe.faults
    }
    for key, weight in weights_of(model):
        kept = weight.data
        if (dropped := without_effect(model, key, kept)) is not None:
            weight.data = dropped
            moves[key] = mean_kl(expected, reference_logits(model, TOKENS))
            weight.data = kept
    slight = [f"{key}: {move:.1e}" for key, move in moves.items() if move < 2 * LIMITS["auto"]]
    assert not slight, "\n".join(slight)


@pytest.mark.parametrize("name", RECIPES)
def test_the_limit_leaves_room_for_kernels_that_round_activations_to_bf16(name, record):
    """The AVX-512 kernels do, so this shows on any machine that they can pass."""
    model = build(RECIPES[name], **RECIPES[name].forced)
    expected = reference_logits(model, TOKENS)
    with rounding_inputs(model, to_bf16):
        distance = mean_kl(expected, reference_logits(model, TOKENS))
    label = "KL, tiny transformers with activations rounded to bf16 (worst)"
    assert record(label, distance) < LIMITS["auto"] / 2
