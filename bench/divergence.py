"""How far each engine's predictions on one file are from the published weights' in float32."""

import functools
import subprocess
import tempfile
from pathlib import Path

import gguf
import torch
import transformers
from models import LLAMA_BIN, WEFT, Model, run
from perplexity import prose

PASSAGES = 4
PASSAGE_WORDS = 400


def passages() -> list[str]:
    words = prose().split()
    starts = range(0, len(words) - PASSAGE_WORDS, len(words) // PASSAGES)
    return [" ".join(words[start : start + PASSAGE_WORDS]) for start in starts]


@functools.lru_cache(maxsize=1)
def reference_model(folder: str) -> torch.nn.Module:
    transformers.logging.disable_progress_bar()  # type: ignore[no-untyped-call]
    return transformers.AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32)


def peer_logits(model: Model, text: str, threads: int) -> tuple[list[int], torch.Tensor]:
    """With the tokens that it made of the text."""
    with tempfile.TemporaryDirectory() as folder:
        results = Path(folder, "results.gguf")
        options = ["-p", text, "-c", 1024, "-t", threads, "--output", results]
        run(LLAMA_BIN / "llama-results", "-m", model.file(), *options)
        tensors = {one.name: torch.tensor(one.data) for one in gguf.GGUFReader(results).tensors}
    tokens = tensors["tokens"].tolist()
    return tokens, tensors["logits"].reshape(len(tokens), -1)  # It records the shape transposed.


def weft_logits(model: Model, tokens: list[int], threads: int) -> torch.Tensor:
    command = [WEFT.with_name("logits_probe"), model.file(), f"threads={threads}"]
    ids = " ".join(map(str, tokens)).encode()
    output = subprocess.run(list(map(str, command)), input=ids, capture_output=True, check=True)
    return torch.frombuffer(bytearray(output.stdout), dtype=torch.float32).view(len(tokens), -1)


def summed_kl(expected: torch.Tensor, actual: torch.Tensor) -> float:
    p, q = expected.double().log_softmax(-1), actual.double().log_softmax(-1)
    return float((p.exp() * (p - q)).sum())


@torch.no_grad()
def mean_kls(model: Model, threads: int) -> tuple[float, float]:
    """Weft's and the peer's."""
    reference = reference_model(model.published_folder())
    ours = theirs = positions = 0.0
    for text in passages():
        tokens, logits = peer_logits(model, text, threads)
        expected = reference(torch.tensor([tokens]), use_cache=False).logits[0]
        ours += summed_kl(expected, weft_logits(model, tokens, threads))
        theirs += summed_kl(expected, logits)
        positions += len(tokens)
    return ours / positions, theirs / positions
