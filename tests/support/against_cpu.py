"""SmolLM2 on another back end, against the CPU's."""

import json

from command_line import weft
from gpus import kl_over_likeliest
from locations import ROOT
from logits import mean_kl, weft_logits
from tokenizers import Tokenizer

LIMIT = 1e-3  # Of the KL divergence from the CPU back end.
QUESTION = "What is the capital of France?"


def encode(model, text):
    return Tokenizer.from_file(str(model / "tokenizer.json")).encode(text).ids


def teacher_forced_distance(gpu, model, **options):
    tokens = encode(model, (ROOT / "LICENSE").read_text())[:43]
    return mean_kl(weft_logits(model, tokens), gpu.logits(model, tokens, **options))


def check_answer(gpu, model, *flags):
    """Returns the log."""
    flags += ("--backend", gpu.backend, "--system", "Answer briefly.", "--temperature", 0)
    flags += ("-n", 12, "--logprobs", 100, "--json")
    result = weft("run", model, "-p", QUESTION, *flags, env=gpu.environment)
    gpu.assert_ran(result.err)

    reply = json.loads(result.out)
    assert "Paris" in reply["text"]
    turns = f"system\nAnswer briefly.<|im_end|>\n<|im_start|>user\n{QUESTION}<|im_end|>\n"
    prompt = encode(model, f"<|im_start|>{turns}<|im_start|>assistant\n")
    assert len(prompt) == reply["prompt_tokens"]
    likeliest = [[(x["token"], x["logprob"]) for x in one["top"]] for one in reply["logprobs"]]
    expected = weft_logits(model, prompt + reply["tokens"][:-1])[len(prompt) - 1 :]
    assert kl_over_likeliest(expected, likeliest) < LIMIT
    return result.err
