"""The time from starting each engine to its first token, with the file in the page cache."""

import subprocess
import sys
import time

import speed
from models import LLAMA_BIN, WEFT, Model, run
from serving_load import random_words

PROMPT_TOKENS = 128


def launches_per_second(*command: object) -> float:
    words = [str(word) for word in command]
    start = time.perf_counter()
    with subprocess.Popen(
        words, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
    ) as process:
        assert process.stdout
        first = process.stdout.read(1)
        seconds = time.perf_counter() - start
        process.stdout.read()
    if not first or process.returncode != 0:
        sys.exit(f"{' '.join(words)} gave no token (status {process.returncode})")
    return 1 / seconds


def compare(model: Model, threads: int, pairs: int) -> speed.Comparison:
    prompt = " " + random_words(PROMPT_TOKENS, "launch")
    assert len(run(WEFT, "tokenize", model.file(), "-p", prompt).stdout.split()) == PROMPT_TOKENS
    common = ["-p", prompt, "-n", 1, "-t", threads, "--ignore-eos"]
    # The peer clears its whole cache as it starts, so it gets a small one. Weft has its defaults.
    peer = [LLAMA_BIN / "llama-completion", "-m", model.file(), *common, "-c", 2 * PROMPT_TOKENS]
    peer += ["--no-warmup", "-no-cnv", "--no-display-prompt", "--fit", "off"]
    return speed.alternate(
        lambda: launches_per_second(WEFT, "run", model.file(), "--raw", *common),
        lambda flags: launches_per_second(*peer, *flags.split()),
        speed.all_flags(speed.FLASH_ATTENTION, speed.REPACKING),
        pairs,
    )
