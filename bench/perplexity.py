"""The perplexity that each engine gives one file on the same text."""

import json
import re
import tempfile
from pathlib import Path

from models import LLAMA_BIN, WEFT, Model, run

TEXTS = [Path("/usr/share/common-licenses", name) for name in ("GPL-3", "GFDL-1.3", "MPL-2.0")]
"""English prose that every Debian system has."""


def compare(model: Model, threads: int, chunks: int) -> tuple[float, float]:
    """Weft's, and then llama.cpp's."""
    with tempfile.NamedTemporaryFile("w") as text:
        # Without its line breaks and indents, on which the two tokenizers need not agree.
        text.write(" ".join(word for path in TEXTS for word in path.read_text().split()))
        text.flush()
        options = ["-f", text.name, "-c", 512, "--chunks", chunks, "-t", threads]
        ours = run(WEFT, "perplexity", model.file(), *options, "--json").stdout
        peer = run(LLAMA_BIN / "llama-perplexity", "-m", model.file(), *options, "--no-escape")
    theirs = re.findall(r"Final estimate: PPL = ([0-9.]+)", peer.stdout + peer.stderr)
    return json.loads(ours)["perplexity"], float(theirs[0])
