"""Short, repeatable runs of each fuzz target under ASan and UBSan.

With WEFT_FUZZ_SECONDS, as `make fuzz` sets it, each is instead a guided search of that length.
"""

import os
import subprocess

import pytest
from locations import ROOT, TEST_ALL
from seeds import SEEDS

SECONDS = os.environ.get("WEFT_FUZZ_SECONDS")
BUILD = ROOT / "build" / ("fuzz" if SECONDS else "sanitize")
RUNS = {"gguf": 600, "safetensors": 600, "request": 600}


def fuzz(target, *arguments, **variables):
    command = [BUILD / "bin/fuzzer", target, f"-artifact_prefix={BUILD}/{target}-", "-timeout=30"]
    environment = os.environ | {"WEFT_LOG": "off"} | variables
    # A direct child starts with Python's peak of memory, which libFuzzer holds against its limit.
    command = ["sh", "-c", '"$@"; exit', "sh", *command]
    done = subprocess.run([*command, *arguments], capture_output=True, env=environment, check=False)
    log = done.stderr.decode(errors="replace")
    assert done.returncode == 0, log[-6000:]
    return log


@pytest.mark.parametrize("target", SEEDS)
def test_valid_input_is_taken_and_no_change_to_it_crashes(target, tmp_path, record):
    seeds = tmp_path / "seeds"
    seeds.mkdir()
    for number, seed in enumerate(SEEDS[target](tmp_path)):
        (seeds / str(number)).write_bytes(seed)
    fuzz(target, *seeds.iterdir(), WEFT_FUZZ_STRICT="1")

    if SECONDS:
        corpus = BUILD / "corpus" / target
        corpus.mkdir(parents=True, exist_ok=True)
        log = fuzz(target, f"-max_total_time={SECONDS}", corpus, seeds)
        record(f"inputs tried on {target}", int(log.rpartition("Done ")[2].split()[0]))
    else:
        runs = RUNS.get(target, 5000) // (1 if TEST_ALL else 4)
        assert f"Done {runs} runs" in fuzz(
            target, f"-runs={runs}", "-seed=1", "-keep_seed=1", seeds
        )
