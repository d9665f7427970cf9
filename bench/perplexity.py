"""The perplexity that each engine gives one file on the same text."""

import contextlib
import json
import re
import tempfile
from collections.abc import Iterator
from pathlib import Path

from models import LLAMA_BIN, WEFT, Model, run

TEXTS = [Path("/usr/share/common-licenses", name) for name in ("GPL-3", "GFDL-1.3", "MPL-2.0")]
"""English prose that every Debian system has."""


def prose() -> str:
    """Without its line breaks and indents, on which the two tokenizers need not agree."""
    return " ".join(word for path in TEXTS for word in path.read_text().split())


@contextlib.contextmanager
def _options(threads: int, chunks: int) -> Iterator[list[object]]:
    """Flags that both engines take."""
    with tempfile.NamedTemporaryFile("w") as text:
        text.write(prose())
        text.flush()
        yield ["-f", text.name, "-c", 512, "--chunks", chunks, "-t", threads]


def weft(model: Model, threads: int, chunks: int, *flags: str) -> float:
    with _options(threads, chunks) as options:
        output = run(WEFT, "perplexity", model.file(), *options, *flags, "--json").stdout
    return float(json.loads(output)["perplexity"])


def peer(model: Model, threads: int, chunks: int) -> float:
    with _options(threads, chunks) as options:
        done = run(LLAMA_BIN / "llama-perplexity", "-m", model.file(), *options, "--no-escape")
    return float(re.findall(r"Final estimate: PPL = ([0-9.]+)", done.stdout + done.stderr)[0])
