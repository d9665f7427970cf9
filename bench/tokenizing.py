"""Megabytes of text a second, for Weft and for Hugging Face's tokenizers on one thread."""

import os
import tempfile
import time
from pathlib import Path

import speed
import tokenizers
from models import WEFT, Model, run
from perplexity import prose

TEXT_BYTES = 4_000_000


def texts() -> dict[str, str]:
    sources = sorted(Path(os.__file__).parent.glob("*.py"))
    code = "".join(path.read_text(errors="replace") for path in sources)
    both = {"prose": prose(), "Python": code}
    return {
        name: (text * (TEXT_BYTES // len(text) + 1))[:TEXT_BYTES] for name, text in both.items()
    }


def compare(model: Model, text: str, pairs: int) -> speed.Comparison:
    """Weft's time includes starting, loading the tokenizer and printing. The peer's does not."""
    os.environ["TOKENIZERS_PARALLELISM"] = "false"
    folder = model.published_folder()
    peer = tokenizers.Tokenizer.from_file(f"{folder}/tokenizer.json")
    megabytes = len(text.encode()) / 1e6
    # Its quickest way: pieces the size of a prompt, and no offsets.
    pieces = [text[first : first + 4096] for first in range(0, len(text), 4096)]

    def peer_rate(_flags: str) -> float:
        start = time.perf_counter()
        peer.encode_batch_fast(pieces)
        return megabytes / (time.perf_counter() - start)

    with tempfile.NamedTemporaryFile("w") as file:
        file.write(text)
        file.flush()

        def weft_rate() -> float:
            start = time.perf_counter()
            run(WEFT, "tokenize", folder, "-f", file.name)
            return megabytes / (time.perf_counter() - start)

        return speed.alternate(weft_rate, peer_rate, [""], pairs)
