"""Runs Weft and llama.cpp in turn on the same GGUF files, and prints how they compare.

Run it on an idle machine. It exits with 1 if Weft misses a target.
"""

import argparse
import os
import statistics
import sys
from collections.abc import Iterator

import perplexity
import speed
from models import WEFT, Model, run

DEFAULT_MODELS = ["360M:BF16", "360M:Q8_0", "360M:Q4_0", "1.7B:Q4_K_M"]
MIN_SPEED_RATIO = 1.0
MAX_PERPLEXITY_RATIO = 1.005
MEGABYTE = 1e6

Rows = Iterator[tuple[list[str], bool]]
"""The cells of each row, and whether it meets its target."""


def speed_rows(model: Model, options: argparse.Namespace) -> Rows:
    for phase in speed.PHASES:
        result = speed.compare(model, phase, options.threads, options.pairs)
        cells = [
            phase,
            f"{statistics.median(result.weft):.1f}",
            f"{statistics.median(result.peer):.1f}",
            f"{result.ratio:.2f} ({min(result.ratios):.2f} to {max(result.ratios):.2f})",
            f"`{result.flags}`",
        ]
        yield cells, result.ratio >= MIN_SPEED_RATIO


def memory_rows(model: Model, options: argparse.Namespace) -> Rows:
    result = speed.weft_bench(model, 512, 64, options.threads)
    weights, cache = model.file().stat().st_size, result["cache_bytes"]
    peak = result["peak_memory_bytes"]
    limit = (weights + cache) * 1.15 + 100 * MEGABYTE
    yield [f"{size / MEGABYTE:.0f}" for size in (weights, cache, peak, limit)], peak <= limit


def perplexity_rows(model: Model, options: argparse.Namespace) -> Rows:
    if model.weights == "BF16":
        return  # The tests hold float weights to transformers, which is stricter.
    ours, theirs = perplexity.compare(model, options.threads, options.chunks)
    cells = [f"{ours:.4f}", f"{theirs:.4f}", f"{ours / theirs - 1:+.2%}"]
    yield cells, ours <= theirs * MAX_PERPLEXITY_RATIO


TABLES = {
    "speed": (speed_rows, ["Work", "Weft", "llama.cpp", "Ratio (range)", "Its best flags"]),
    "memory": (memory_rows, ["File, MB", "Cache", "Peak", "Limit"]),
    "perplexity": (perplexity_rows, ["Weft", "llama.cpp", "Difference"]),
}


def print_row(cells: list[str]) -> None:
    print("| " + " | ".join(cells) + " |", flush=True)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", nargs="+", default=DEFAULT_MODELS, metavar="SIZE:TYPE")
    parser.add_argument("--tables", nargs="+", default=list(TABLES), choices=TABLES)
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--pairs", type=int, default=5, help="alternating runs for each ratio")
    parser.add_argument("--chunks", type=int, default=20, help="of 512 tokens, for perplexity")
    options = parser.parse_args()

    models = [Model.parse(name) for name in options.models]
    for model in models:
        model.file()
    print(run(WEFT, "info", "--threads", options.threads).stdout, end="")
    all_met = True
    for table in options.tables:
        rows, headings = TABLES[table]
        print(f"\n{table.capitalize()}\n")
        print_row(["SmolLM2", *headings])
        print_row(["---"] * (len(headings) + 1))
        for model in models:
            for cells, met in rows(model, options):
                print_row([str(model) + ("" if met else " (MISSED)"), *cells])
                all_met &= met
    return 0 if all_met else 1


if __name__ == "__main__":
    sys.exit(main())
