"""SmolLM2 with windows forced on it, and with an 8-bit cache, against transformers."""

import pytest
import torch
from locations import ROOT
from logits import LIMITS, load_reference, mean_kl, reference_logits, same_bits, weft_logits
from tokenizers import Tokenizer
from transformers import AutoConfig, MinistralConfig, MinistralForCausalLM

WINDOW = 64
# Three layers of every four are windowed.
WINDOWS = f"{WINDOW},{WINDOW},{WINDOW},8192"


@pytest.fixture(scope="module")
def tokens(smollm2):
    text = (ROOT / "LICENSE").read_text()
    return Tokenizer.from_file(str(smollm2 / "tokenizer.json")).encode(text).ids[:400]


def as_ministral(folder, window):
    settings = AutoConfig.from_pretrained(folder).to_dict()
    layers = range(settings["num_hidden_layers"])
    kinds = ["full_attention" if layer % 4 == 3 else "sliding_attention" for layer in layers]
    del settings["model_type"]
    config = MinistralConfig(**settings, layer_types=kinds, sliding_window=window)
    return MinistralForCausalLM.from_pretrained(folder, config=config, dtype=torch.float32).eval()


def test_forced_windows_agree_with_the_same_weights_as_ministral(smollm2, tokens, record):
    expected = reference_logits(as_ministral(smollm2, WINDOW), tokens)
    for dtype, limit in LIMITS.items():
        actual = weft_logits(smollm2, tokens, dtype=dtype, windows=WINDOWS, chunk=400, threads=0)
        assert record(f"KL, SmolLM2-135M with windows, {dtype}", mean_kl(expected, actual)) < limit
    one_wider = reference_logits(as_ministral(smollm2, WINDOW + 1), tokens)
    assert mean_kl(expected, one_wider) > 2 * LIMITS["auto"]


@pytest.mark.parametrize("kv_dtype", ["auto", "int8"])
def test_scratch_and_chunks_change_no_bit_on_real_weights(kv_dtype, smollm2, tokens):
    fixed = {"windows": WINDOWS, "kv_dtype": kv_dtype, "threads": 0}
    plain = weft_logits(smollm2, tokens[:250], scratch=0, chunk=31, **fixed)
    assert same_bits(plain, weft_logits(smollm2, tokens[:250], scratch=1, chunk=250, **fixed))


def test_an_8_bit_cache_stays_close(smollm2, tokens, record):
    expected = reference_logits(load_reference(smollm2), tokens)
    distance = mean_kl(expected, weft_logits(smollm2, tokens, kv_dtype="int8", threads=0))
    # At most what 8-bit weights are allowed, and more than f16 alone gives.
    assert 1e-5 < record("KL, SmolLM2-135M, 8-bit cache", distance) < 0.01
