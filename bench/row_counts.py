"""How the time of a matrix product grows with its rows, for each weight format."""

import itertools
import json
import tempfile

from models import WEFT, run

FORMATS = "F32 F16 BF16 Q8_0 Q6_K Q5_0 Q5_1 Q5_K Q4_0 Q4_1 Q4_K IQ4_NL IQ4_XS MXFP4 Q3_K Q2_K"
SHOWN_ROWS = [1, 2, 3, 4, 5, 8, 16, 32, 33, 64, 256]
ROWS = sorted({*SHOWN_ROWS, 6, 7, 12, 13, 23, 24, 47, 48, 49})
"""With both sides of each count at which some kernel changes."""
SWEEPS = 12


def milliseconds(options: str) -> dict[int, float]:
    """The least of all sweeps, so that a slow spell of the machine does not pass for a cliff."""
    with tempfile.NamedTemporaryFile() as output:
        rows = ",".join(map(str, ROWS * SWEEPS))
        command = [WEFT.with_name("gpu_bench"), "--backend", "cpu", "--json", output.name]
        run(*command, "--rows", rows, "--steps", 1, *options.split())
        lines = json.load(output)["lines"]
    return {
        rows: 1e3 * min(line["least_seconds"] for line in lines if line["rows"] == rows)
        for rows in ROWS
    }


def cases() -> dict[str, str]:
    """Options of gpu_bench, by name."""
    dense = "--tables products --models llama-3.2-1b --products gate-up --formats"
    experts = "--tables experts --models qwen3-30b-a3b --formats Q4_K"
    return {name: f"{dense} {name}" for name in FORMATS.split()} | {"Q4_K experts": experts}


def worst_fall_and_cliff(times: dict[int, float]) -> tuple[float, float]:
    """How much faster more rows are than fewer, and how much dearer each of them is."""
    pairs = list(itertools.pairwise(ROWS))
    fall = max(1 - times[more] / times[fewer] for fewer, more in pairs)
    cliff = max(times[more] / more / (times[fewer] / fewer) - 1 for fewer, more in pairs)
    return max(fall, 0), max(cliff, 0)
