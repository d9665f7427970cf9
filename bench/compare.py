"""Prints how Weft compares with llama.cpp on the same GGUF files, and with itself.

Run it on an idle machine. It exits with 1 if Weft misses a target.
"""

import argparse
import itertools
import os
import statistics
import sys
from collections.abc import Iterator

import perplexity
import serving_load
import shortcuts
import speed
from clients import Run
from models import WEFT, Model, run

DEFAULT_MODELS = ["360M:BF16", "360M:Q8_0", "360M:Q4_0", "1.7B:Q4_K_M"]
DEFAULT_OWN_MODELS = ["360M:Q8_0"]
DEFAULT_SERVED_MODELS = ["135M:Q8_0"]
DRAFT_MODEL = Model("135M", "Q8_0")
SEQUENCES = 64
MIN_NGRAM_SPEEDUP = {"copy and edit": 1.8, "free prose": 0.97}
MAX_SCHEDULING_SHARE = 0.02
MAX_HTTP_COST = 0.03
MIN_SPEED_RATIO = 1.0
MAX_PERPLEXITY_RATIO = 1.005
MEGABYTE = 1e6

Rows = Iterator[tuple[list[str], bool]]
"""The cells of each row, and whether it meets its target."""


def describe_ratios(ratios: list[float]) -> str:
    return f"{statistics.median(ratios):.2f} ({min(ratios):.2f} to {max(ratios):.2f})"


def speed_rows(model: Model, options: argparse.Namespace) -> Rows:
    for phase in speed.PHASES:
        result = speed.compare(model, phase, options.threads, options.pairs)
        cells = [
            phase,
            f"{statistics.median(result.weft):.1f}",
            f"{statistics.median(result.peer):.1f}",
            describe_ratios(result.ratios),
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
    ours = perplexity.weft(model, options.threads, options.chunks)
    theirs = perplexity.peer(model, options.threads, options.chunks)
    cells = [f"{ours:.4f}", f"{theirs:.4f}", f"{ours / theirs - 1:+.2%}"]
    yield cells, ours <= theirs * MAX_PERPLEXITY_RATIO


def int8_cache_rows(model: Model, options: argparse.Namespace) -> Rows:
    f16, int8 = (
        perplexity.weft(model, options.threads, options.chunks, "--kv-cache-dtype", dtype)
        for dtype in ("auto", "int8")
    )
    yield [f"{f16:.4f}", f"{int8:.4f}", f"{int8 / f16 - 1:+.2%}"], True


def draft_rows(model: Model, options: argparse.Namespace) -> Rows:
    drafters = {"n-grams": ["--speculate", "ngram"]}
    if model.size != DRAFT_MODEL.size:
        drafters[str(DRAFT_MODEL)] = ["--draft-model", str(DRAFT_MODEL.file())]
    for (drafter, flags), task in itertools.product(drafters.items(), shortcuts.TASKS):
        # The target for prose is within the noise of a few pairs.
        pairs = options.pairs * (3 if drafter == "n-grams" else 1)
        plain, ratios, kept = shortcuts.speedups(model, task, options.threads, pairs, flags)
        ratio = statistics.median(ratios)
        cells = [drafter, task, f"{plain:.1f}", describe_ratios(ratios), kept]
        yield cells, drafter != "n-grams" or ratio >= MIN_NGRAM_SPEEDUP[task]


def scheduling_rows(model: Model, options: argparse.Namespace) -> Rows:
    milliseconds, share = shortcuts.scheduling_share(model, options.threads, SEQUENCES)
    yield [str(SEQUENCES), f"{milliseconds:.0f}", f"{share:.2%}"], share < MAX_SCHEDULING_SHARE


def server_cells(runs: list[Run]) -> list[str]:
    replies = [reply for one in runs for reply in one.replies]
    first_tokens = [reply.first_token_seconds for reply in replies]
    gaps = [gap for reply in replies for gap in reply.gaps]
    latencies = [
        "; ".join(f"{1000 * serving_load.percentile(times, percent):.0f}" for percent in (50, 99))
        for times in (first_tokens, gaps)
    ]
    cached = sum(reply.usage["prompt_tokens_details"]["cached_tokens"] for reply in replies)
    share = cached / sum(reply.usage["prompt_tokens"] for reply in replies)
    rate = statistics.median(one.tokens_per_second for one in runs)
    return [*latencies, f"{share:.0%}", f"{rate:.1f}"]


def serving_rows(model: Model, options: argparse.Namespace) -> Rows:
    pairs = (options.pairs + 1) // 2  # These runs are long.
    for system_words in serving_load.SYSTEM_WORDS:
        flags = serving_load.best_peer_flags(model, options.threads, system_words)
        for clients in options.clients:
            load = serving_load.Load(clients, system_words)
            ours, theirs = serving_load.compare(model, options.threads, load, flags, pairs)
            ratios = [peer.seconds / own.seconds for own, peer in zip(ours, theirs, strict=True)]
            cells = [str(clients), "shared" if system_words else "none"]
            met = statistics.median(ratios) >= MIN_SPEED_RATIO
            yield [*cells, "Weft", *server_cells(ours), describe_ratios(ratios)], met
            yield [*cells, f"llama-server `{flags}`", *server_cells(theirs), ""], True


def http_rows(model: Model, options: argparse.Namespace) -> Rows:
    for clients in options.clients:
        # The target is within the noise of a few pairs.
        rounds = serving_load.http_rates(model, options.threads, clients, 9 * options.pairs)
        direct, generated, served = rounds
        ratios = [ours / base for ours, base in zip(served, direct, strict=True)]
        cost = 1 - statistics.median(ratios)
        http_alone = statistics.median(
            (without - ours) / base
            for base, without, ours in zip(direct, generated, served, strict=True)
        )
        rates = [f"{statistics.median(rates):.1f}" for rates in rounds]
        costs = [describe_ratios(ratios), f"{cost:.1%}", f"{http_alone:.1%}"]
        yield [str(clients), *rates, *costs], cost < MAX_HTTP_COST


SERVING_HEADINGS = [
    *("Clients", "System prompt", "Server", "First token, ms (p50; p99)", "Between tokens"),
    *("Prompt cached", "Tokens/s", "Ratio (range)"),
]
HTTP_HEADINGS = [
    *("Clients", "`weft bench`", "`weft generate`", "`weft serve`"),
    *("Serve over bench (range)", "Cost", "Of it, HTTP"),
]
TABLES = {
    "speed": (speed_rows, ["Work", "Weft", "llama.cpp", "Ratio (range)", "Its best flags"]),
    "memory": (memory_rows, ["File, MB", "Cache", "Peak", "Limit"]),
    "perplexity": (perplexity_rows, ["Weft", "llama.cpp", "Difference"]),
    "int8-cache": (int8_cache_rows, ["Perplexity, f16", "int8", "Difference"]),
    "drafts": (draft_rows, ["Drafts from", "Task", "Without", "Ratio (range)", "Drafts kept"]),
    "scheduling": (scheduling_rows, ["Sequences", "Step, ms", "Outside the model"]),
    "serving": (serving_rows, SERVING_HEADINGS),
    "http-cost": (http_rows, HTTP_HEADINGS),
}
OWN_TABLES = ["int8-cache", "drafts", "scheduling"]
"""These set Weft against itself, and by default on one model."""
SERVED_TABLES = ["serving", "http-cost"]
"""These run the smallest model by default: the faster the model, the more the server shows."""


def print_row(cells: list[str]) -> None:
    print("| " + " | ".join(cells) + " |", flush=True)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", nargs="+", metavar="SIZE:TYPE")
    parser.add_argument("--tables", nargs="+", default=list(TABLES), choices=TABLES)
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--pairs", type=int, default=5, help="alternating runs for each ratio")
    parser.add_argument("--chunks", type=int, default=20, help="of 512 tokens, for perplexity")
    parser.add_argument("--clients", type=int, nargs="+", default=serving_load.CLIENTS)
    options = parser.parse_args()

    def models_for(table: str) -> list[Model]:
        default = DEFAULT_OWN_MODELS if table in OWN_TABLES else DEFAULT_MODELS
        if table in SERVED_TABLES:
            default = DEFAULT_SERVED_MODELS
        return [Model.parse(name) for name in options.models or default]

    for table in options.tables:
        for model in models_for(table):
            model.file()
    print(run(WEFT, "info", "--threads", options.threads).stdout.split("\n\n")[0])
    all_met = True
    for table in options.tables:
        rows, headings = TABLES[table]
        print(f"\n{table.capitalize()}\n")
        print_row(["SmolLM2", *headings])
        print_row(["---"] * (len(headings) + 1))
        for model in models_for(table):
            for cells, met in rows(model, options):
                print_row([str(model) + ("" if met else " (MISSED)"), *cells])
                all_met &= met
    return 0 if all_met else 1


if __name__ == "__main__":
    sys.exit(main())
