"""The GGUF files that both engines run, made with llama.cpp's own converter and quantiser."""

import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
WEFT = ROOT / "build" / "bin" / "weft"

_CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
DEPS = Path(os.environ.get("WEFT_DEPS") or _CACHE / "weft-dev")
LLAMA_CPP = DEPS / "llama.cpp"
LLAMA_BIN = LLAMA_CPP / "build" / "bin"


def run(*command: object) -> subprocess.CompletedProcess[str]:
    """Runs a program quietly, and shows the end of its errors if it fails."""
    words = [str(word) for word in command]
    result = subprocess.run(words, capture_output=True, text=True, errors="replace")
    if result.returncode != 0:
        sys.exit(f"{' '.join(words)} failed:\n{result.stderr[-2000:]}")
    return result


@dataclass(frozen=True)
class Model:
    size: str
    """Of SmolLM2: 135M, 360M or 1.7B."""
    weights: str
    """BF16, or a type that llama-quantize knows."""

    @staticmethod
    def parse(text: str) -> "Model":
        size, weights = text.split(":")
        return Model(size, weights)

    def __str__(self) -> str:
        return f"{self.size} {self.weights}"

    def published_folder(self) -> str:
        return run(WEFT, "pull", f"HuggingFaceTB/SmolLM2-{self.size}-Instruct").stdout.strip()

    def file(self) -> Path:
        """The file, made on first use."""
        path = DEPS / "models" / f"SmolLM2-{self.size}-{self.weights}.gguf"
        if path.exists():
            return path
        print(f"making {path}", file=sys.stderr)
        path.parent.mkdir(parents=True, exist_ok=True)
        partial = path.with_suffix(".partial")
        if self.weights == "BF16":
            folder = self.published_folder()
            converter = LLAMA_CPP / "convert_hf_to_gguf.py"
            run(sys.executable, converter, folder, "--outtype", "bf16", "--outfile", partial)
        else:
            run(
                LLAMA_BIN / "llama-quantize", Model(self.size, "BF16").file(), partial, self.weights
            )
        return partial.rename(path)
