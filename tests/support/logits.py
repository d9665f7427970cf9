"""The logits of every position, from Weft and from transformers, and the distance between them."""

import contextlib
import functools
import os
import subprocess

import numpy as np
import torch
from locations import BIN
from transformers import AutoModelForCausalLM

# The mean KL divergence from transformers in float32 that each --dtype must stay under.
LIMITS = {"float32": 1e-7, "auto": 5e-4}
INSTRUCTION_SETS = ["avx512", "avx_vnni", "avx2", "portable"]


def weft_logits(model, tokens, isa=None, **options):
    """The options are those of logits_probe."""
    done = subprocess.run(
        [BIN / "logits_probe", model, *(f"{name}={value}" for name, value in options.items())],
        input=" ".join(map(str, tokens)).encode(),
        capture_output=True,
        env=os.environ | ({"WEFT_CPU_ISA": isa} if isa else {}),
        timeout=600,
    )
    if done.returncode != 0:
        raise RuntimeError(f"exit {done.returncode}: {done.stderr.decode()}")
    return torch.from_numpy(np.frombuffer(done.stdout, np.float32).reshape(len(tokens), -1).copy())


@functools.cache
def runs_here(isa):
    environment = os.environ | {"WEFT_CPU_ISA": isa}
    done = subprocess.run([BIN / "weft", "info"], env=environment, capture_output=True, text=True)
    assert done.returncode == 0 or "runs only" in done.stderr, done.stderr
    return done.returncode == 0


def load_reference(folder):
    return AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32).eval()


@torch.no_grad()
def reference_logits(model, tokens):
    return model(torch.tensor([tokens]), use_cache=False).logits[0]


def mean_kl(expected, actual):
    assert expected.shape == actual.shape
    total = 0.0
    for left, right in zip(expected.split(32), actual.split(32), strict=True):
        p, q = left.double().log_softmax(-1), right.double().log_softmax(-1)
        total += (p.exp() * (p - q)).sum().item()
    return total / len(expected)


def same_bits(left, right):
    return torch.equal(left.view(torch.int32), right.view(torch.int32))


@contextlib.contextmanager
def rounding_inputs(model, rounding):
    """Makes every product in the reference round its activations, as a fast kernel does.

    The product inside an expert is beyond the reach of a hook."""

    def round_first(_, inputs):
        return rounding(inputs[0]), *inputs[1:]

    with contextlib.ExitStack() as hooks:
        for module in model.modules():
            if type(module).__name__.endswith(("Linear", "Experts", "TopKRouter")):
                hooks.enter_context(module.register_forward_pre_hook(round_first))
        yield


def to_bf16(values):
    return values.bfloat16().float()


def to_int8(values):
    """With one scale for 256 values, the coarsest that llama.cpp uses."""
    blocks = values.unflatten(-1, (-1, 256))
    step = blocks.abs().amax(-1, keepdim=True) / 127
    return ((blocks / step).round() * step).flatten(-2)
