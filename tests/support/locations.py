"""Where the tests find the build, the companions and the real model."""

import functools
import os
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BIN = ROOT / "build" / "bin"
DATA = ROOT / "tests" / "data"
TEST_ALL = bool(os.environ.get("WEFT_TEST_ALL"))

_CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
LLAMA_CPP = Path(os.environ.get("WEFT_DEPS") or _CACHE / "weft-dev") / "llama.cpp"

SMOLLM2 = "HuggingFaceTB/SmolLM2-135M-Instruct"
REFUSED = f"the hub refuses {SMOLLM2} (403)"


@functools.cache
def smollm2_folder():
    """Skips the test if the hub refuses the model, as a mirror may. Any other failure fails it."""
    import pytest
    from huggingface_hub import snapshot_download
    from huggingface_hub.errors import HfHubHTTPError, LocalEntryNotFoundError

    if folder := os.environ.get("WEFT_TEST_SMOLLM2"):
        return Path(folder).resolve(strict=True)
    try:
        return Path(snapshot_download(SMOLLM2, allow_patterns=["*.json", "model.safetensors"]))
    except LocalEntryNotFoundError as error:
        cause = error.__cause__
        if not isinstance(cause, HfHubHTTPError) or cause.response.status_code != 403:
            raise
    pytest.skip(f"{REFUSED}; WEFT_TEST_SMOLLM2 may name a folder that holds it")
