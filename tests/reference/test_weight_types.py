"""Every GGUF weight type, and --quantize, against transformers with the gguf package's values."""

import itertools
import random
from dataclasses import dataclass
from pathlib import Path

import gguf
import pytest
import torch
from gguf import GGMLQuantizationType as Type
from logits import (
    INSTRUCTION_SETS,
    LIMITS,
    mean_kl,
    reference_logits,
    rounding_inputs,
    runs_here,
    same_bits,
    to_int8,
    weft_logits,
)
from random_blocks import FLOAT_TYPES, TYPES, write_random_gguf
from tiny_models import TOKENS, Recipe, build, save

WIDE = {"hidden_size": 256, "intermediate_size": 512}
FILES = {kind.name: ("llama", [kind]) for kind in TYPES} | {
    "mixed": ("llama", TYPES),
    "mixed-shuffled": ("llama", random.Random(1).sample(TYPES, len(TYPES))),
    "mixed-fused": ("phi3", TYPES[::-1]),
}


@dataclass
class Case:
    path: Path
    expected: torch.Tensor
    limit: float  # With the default kernels.
    label: str


@pytest.fixture(scope="module", params=FILES)
def case(request, tmp_path_factory):
    family, kinds = FILES[request.param]
    path = tmp_path_factory.mktemp("blocks") / "tiny.gguf"
    model = build(Recipe(family, WIDE))
    write_random_gguf(path, model, itertools.cycle(kinds))
    expected = reference_logits(model, TOKENS)
    if set(kinds) <= set(FLOAT_TYPES):
        return Case(path, expected, LIMITS["auto"], "float")
    # Integer kernels may cost what rounding the activations costs, and little more.
    with rounding_inputs(model, to_int8):
        rounding_cost = mean_kl(expected, reference_logits(model, TOKENS))
    return Case(path, expected, 1.25 * rounding_cost, "quantised")


@pytest.fixture(params=INSTRUCTION_SETS)
def isa(request):
    if not runs_here(request.param):
        pytest.skip(f"this processor does not run {request.param}")
    return request.param


def test_random_blocks_agree_with_the_gguf_package(case, isa, record):
    for dtype, limit in {"float32": LIMITS["float32"], "auto": case.limit}.items():
        distance = mean_kl(case.expected, weft_logits(case.path, TOKENS, isa, dtype=dtype))
        assert record(f"KL, random {case.label} blocks (worst), {isa}, {dtype}", distance) < limit


def test_every_type_gives_the_same_bits_however_it_is_run(case, isa):
    tokens = TOKENS[:70]
    expected = weft_logits(case.path, tokens, isa)
    for options in [{"chunk": 1}, {"chunk": 7, "threads": 3, "neighbours": 2}, {"repack": 0}]:
        assert same_bits(expected, weft_logits(case.path, tokens, isa, **options)), options


@torch.no_grad()
def round_weights(model, kind):
    """As --quantize does: the embedding stays, and the output matrix keeps eight bits."""
    for name, module in model.named_modules():
        if isinstance(module, torch.nn.Linear):
            own = Type.Q8_0 if name == "lm_head" else kind
            stored = gguf.quantize(module.weight.detach().numpy(), own)
            module.weight.copy_(torch.from_numpy(gguf.dequantize(stored, own)))
    return model


# The gguf package cannot make Q4_K, which must beat Q4_0 since it takes as many bits.
@pytest.mark.parametrize(
    ("quantize", "peer", "most"),
    [("q8_0", Type.Q8_0, 1.1), ("q4_0", Type.Q4_0, 1.1), ("q4_k", Type.Q4_0, 0.9)],
)
def test_quantizing_at_load_costs_no_more_than_the_gguf_package_does(
    quantize, peer, most, tmp_path, record
):
    model = save(Recipe("llama", WIDE), tmp_path, torch.bfloat16)
    expected = reference_logits(model, TOKENS)
    round_weights(model, peer)
    # Far below this, the weights cannot have been quantised. Activations may cost next to nothing.
    weights_cost = mean_kl(expected, reference_logits(model, TOKENS))
    for dtype, rounding in {"float32": lambda values: values, "auto": to_int8}.items():
        with rounding_inputs(model, rounding):
            peer_cost = mean_kl(expected, reference_logits(model, TOKENS))
        cost = mean_kl(expected, weft_logits(tmp_path, TOKENS, dtype=dtype, quantize=quantize))
        record(f"KL, tiny model with --quantize {quantize}, {dtype}", cost)
        assert weights_cost / 3 < cost < most * peer_cost
