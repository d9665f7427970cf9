"""Where the tests find the build, the companions and the real model."""

import functools
import os
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BIN = ROOT / "build" / "bin"
DATA = ROOT / "tests" / "data"

_CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
LLAMA_CPP = Path(os.environ.get("WEFT_DEPS") or _CACHE / "weft-dev") / "llama.cpp"

SMOLLM2 = "HuggingFaceTB/SmolLM2-135M-Instruct"


@functools.cache
def smollm2_folder():
    from huggingface_hub import snapshot_download

    return Path(snapshot_download(SMOLLM2, allow_patterns=["*.json", "model.safetensors"]))
