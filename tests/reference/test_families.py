"""Each family, as a tiny seeded model in each form of file, against transformers."""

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
from tiny_models import RECIPES, TOKENS, build, save

STORAGE = {
    "f32": {"dtype": torch.float32},
    "f16": {"dtype": torch.float16},
    "bf16": {"dtype": torch.bfloat16},
    "sharded": {"dtype": torch.bfloat16, "max_shard_size": "200KB"},
}
# GGUF has no key for Qwen's upper-layer windows.
CONVERTIBLE = [name for name in RECIPES if name != "qwen2-window"]


def assert_agrees(path, reference, recipe, record, label):
    expected = reference_logits(reference, TOKENS)
    for dtype, limit in LIMITS.items():
        actual = weft_logits(path, TOKENS, dtype=dtype, **recipe.options)
        assert record(f"KL, {label}, {dtype}", mean_kl(expected, actual)) < limit


@pytest.mark.parametrize("storage", STORAGE)
@pytest.mark.parametrize("name", RECIPES)
def test_safetensors_agree_with_transformers(name, storage, tmp_path, record):
    reference = save(RECIPES[name], tmp_path, **STORAGE[storage])
    assert (len(list(tmp_path.glob("*.safetensors"))) > 2) == (storage == "sharded")
    assert_agrees(tmp_path, reference, RECIPES[name], record, "tiny safetensors (worst)")


@pytest.mark.parametrize("name", CONVERTIBLE)
def test_a_converted_gguf_agrees_with_transformers(name, tmp_path, record):
    reference = save(RECIPES[name], tmp_path)
    path = convert(tmp_path, tmp_path / "tiny.gguf")
    assert_agrees(path, reference, RECIPES[name], record, "tiny GGUF (worst)")


@pytest.mark.parametrize("name", ["llama3", "phi4-mini-long"])
def test_a_split_gguf_agrees_with_transformers(name, tmp_path, record):
    reference = save(RECIPES[name], tmp_path, torch.bfloat16)
    convert(tmp_path, tmp_path / "tiny.gguf", "MOSTLY_BF16", split_max_tensors=5)
    parts = sorted(tmp_path.glob("*.gguf"))
    assert len(parts) > 2
    assert_agrees(parts[0], reference, RECIPES[name], record, "tiny GGUF (worst)")


@pytest.mark.parametrize("name", ["llama3", "qwen2-window", "qwen3", "phi3"])
def test_decoding_far_into_a_sequence_gives_the_bits_of_one_prefill(name, tmp_path):
    save(RECIPES[name], tmp_path, torch.bfloat16)
    tokens = 2 * TOKENS
    prefilled = weft_logits(tmp_path, tokens, chunk=len(tokens))
    for options in [{"chunk": 1, "threads": 2}, {"chunk": 19, "threads": 3, "neighbours": 2}]:
        assert same_bits(prefilled, weft_logits(tmp_path, tokens, **options)), options


def test_longrope_takes_the_long_factors_when_no_context_is_given(tmp_path):
    expected = reference_logits(save(RECIPES["phi4-mini-long"], tmp_path), TOKENS)
    assert mean_kl(expected, weft_logits(tmp_path, TOKENS, dtype="float32")) < LIMITS["float32"]


@pytest.mark.parametrize("name", RECIPES)
def test_dropping_any_feature_norm_or_bias_moves_the_reference_past_both_limits(name):
    recipe = RECIPES[name]
    model = build(recipe, **recipe.forced)
    expected = reference_logits(model, TOKENS)
    moves = {
        str(fault): mean_kl(expected, reference_logits(build(recipe, **fault), TOKENS))
        for fault in recipe.faults
    }
    for key, parameter in model.named_parameters():
        if parameter.dim() == 1:
            kept = parameter.data
            parameter.data = torch.full_like(kept, 0 if key.endswith(".bias") else 1)
            moves[key] = mean_kl(expected, reference_logits(model, TOKENS))
            parameter.data = kept
    assert {key: move for key, move in moves.items() if move < 2 * LIMITS["auto"]} == {}


@pytest.mark.parametrize("name", RECIPES)
def test_the_limit_leaves_room_for_kernels_that_round_activations_to_bf16(name, record):
    """The AVX-512 kernels do, so this shows on any machine that they can pass."""
    model = build(RECIPES[name], **RECIPES[name].forced)
    expected = reference_logits(model, TOKENS)
    with rounding_inputs(model, to_bf16):
        distance = mean_kl(expected, reference_logits(model, TOKENS))
    label = "KL, tiny transformers with activations rounded to bf16 (worst)"
    assert record(label, distance) < LIMITS["auto"] / 2
