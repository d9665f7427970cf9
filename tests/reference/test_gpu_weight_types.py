"""Every GGUF weight type on a GPU, against transformers with the gguf package's values."""

import itertools

import pytest
import torch
from gpus import GPUS, PLAIN_GPUS, cases
from logits import LIMITS, mean_kl, reference_logits, weft_logits
from random_blocks import TYPES, write_random_gguf
from tiny_models import TOKENS, Recipe, build, save

WIDE = {"hidden_size": 256, "intermediate_size": 512}
# Two layers have 16 matrices, so a mixed file has every type.
MIXED = {"mixed": ("llama", TYPES), "mixed-fused": ("phi3", TYPES[::-1])}
FILES = {kind.name: ("llama", [kind]) for kind in TYPES} | MIXED


@pytest.mark.parametrize(
    ("gpu", "name"), cases(MIXED, FILES) + cases(["mixed"], MIXED, PLAIN_GPUS), ids=str
)
def test_random_blocks_agree_with_the_gguf_package(gpu, name, tmp_path, record):
    family, kinds = FILES[name]
    model = build(Recipe(family, WIDE))
    write_random_gguf(tmp_path / "tiny.gguf", model, itertools.cycle(kinds))
    tokens = TOKENS if gpu.is_real else TOKENS[:20]
    distance = mean_kl(reference_logits(model, tokens), gpu.logits(tmp_path / "tiny.gguf", tokens))
    # No activation is rounded to 8 bits, so the limit is that of float weights.
    assert record(f"KL, random blocks (worst), {gpu}", distance) < LIMITS["auto"]


@pytest.mark.parametrize("quantize", ["q8_0", "q4_0", "q4_k"])
@pytest.mark.parametrize("gpu", GPUS, ids=str)
def test_quantizing_at_load_gives_the_weights_that_the_cpu_gets(gpu, quantize, tmp_path):
    save(Recipe("llama", WIDE), tmp_path, torch.bfloat16)
    options = {"quantize": quantize, "dtype": "float32"}
    expected = weft_logits(tmp_path, TOKENS[:20], **options)
    assert mean_kl(expected, gpu.logits(tmp_path, TOKENS[:20], **options)) < LIMITS["float32"]
