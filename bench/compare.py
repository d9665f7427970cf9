"""Prints how Weft compares with llama.cpp on the same GGUF files, and with itself.

Run it on an idle machine. It exits with 1 if Weft misses a target.
"""

import argparse
import itertools
import os
import statistics
import sys
from collections.abc import Iterator
from pathlib import Path

import chart
import divergence
import headline
import perplexity
import row_counts
import serving_load
import shortcuts
import speed
import tokenizing
from clients import Run
from models import ROOT, WEFT, Model, run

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
MAX_KL_RATIO = 1.1
MAX_FALL = 0.05  # The noise of these times.
MAX_CLIFF = 0.1
MEGABYTE = 1e6

Rows = Iterator[tuple[list[str], bool]]
"""The cells of each row, and whether it meets its target."""


def describe_ratios(ratios: list[float]) -> str:
    return f"{statistics.median(ratios):.2f} ({min(ratios):.2f} to {max(ratios):.2f})"


def comparison_cells(result: speed.Comparison) -> list[str]:
    rates = [f"{statistics.median(rates):.4g}" for rates in (result.weft, result.peer)]
    return [*rates, describe_ratios(result.ratios)]


def speed_rows(model: Model, options: argparse.Namespace) -> Rows:
    for result in headline.results(model, options.threads, options.pairs):
        comparison = result.comparison
        options.bars.append(chart.Bar(f"{model}, {result.name}", comparison.ratios, result.target))
        cells = [*comparison_cells(comparison), str(result.target), result.note]
        yield [result.name, *cells, f"`{comparison.flags}`"], result.met
    ours, theirs = divergence.mean_kls(model, options.threads)
    cells = [f"{ours:.3g}", f"{theirs:.3g}", f"{ours / theirs:.2f}", f"under {MAX_KL_RATIO}"]
    yield ["KL from float32", *cells, "", ""], ours <= MAX_KL_RATIO * theirs


def tokenizing_rows(model: Model, options: argparse.Namespace) -> Rows:
    for name, text in tokenizing.texts().items():
        result = tokenizing.compare(model, text, options.pairs)
        yield [name, *comparison_cells(result)], result.ratio >= 1


def row_count_rows() -> Rows:
    for name, case in row_counts.cases().items():
        times = row_counts.milliseconds(case)
        fall, cliff = row_counts.worst_fall_and_cliff(times)
        cells = [f"{times[rows]:.3g}" for rows in row_counts.SHOWN_ROWS]
        yield [name, *cells, f"{fall:.0%}", f"{cliff:.0%}"], fall <= MAX_FALL and cliff <= MAX_CLIFF


def memory_rows(model: Model, options: argparse.Namespace) -> Rows:
    result = speed.weft_bench(model, speed.Work("both", 512, 64), options.threads)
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
        tuning = serving_load.Load(serving_load.TUNING_CLIENTS, system_words)
        flags = serving_load.best_peer_flags(model, options.threads, tuning)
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


SPEED_HEADINGS = ["Work", "Weft", "llama.cpp", "Ratio (range)", "Target", "", "Its best flags"]
ROW_COUNT_HEADINGS = ["Milliseconds for rows:", *map(str, row_counts.SHOWN_ROWS), "Fall", "Cliff"]
SERVING_HEADINGS = [
    *("Clients", "System prompt", "Server", "First token, ms (p50; p99)", "Between tokens"),
    *("Prompt cached", "Tokens/s", "Ratio (range)"),
]
HTTP_HEADINGS = [
    *("Clients", "`weft bench`", "`weft generate`", "`weft serve`"),
    *("Serve over bench (range)", "Cost", "Of it, HTTP"),
]
TABLES = {
    "speed": (speed_rows, SPEED_HEADINGS),
    "tokenizing": (tokenizing_rows, ["Text", "Weft, MB/s", "`tokenizers`", "Ratio (range)"]),
    "memory": (memory_rows, ["File, MB", "Cache", "Peak", "Limit"]),
    "perplexity": (perplexity_rows, ["Weft", "llama.cpp", "Difference"]),
    "int8-cache": (int8_cache_rows, ["Perplexity, f16", "int8", "Difference"]),
    "drafts": (draft_rows, ["Drafts from", "Task", "Without", "Ratio (range)", "Drafts kept"]),
    "scheduling": (scheduling_rows, ["Sequences", "Step, ms", "Outside the model"]),
    "serving": (serving_rows, SERVING_HEADINGS),
    "http-cost": (http_rows, HTTP_HEADINGS),
}
OWN_TABLES = ["tokenizing", "int8-cache", "drafts", "scheduling"]
"""These run one model by default."""
SERVED_TABLES = ["serving", "http-cost"]
"""These run the smallest model by default: the faster the model, the more the server shows."""


def print_row(cells: list[str]) -> None:
    print("| " + " | ".join(cells) + " |", flush=True)


def print_table(title: str, headings: list[str], rows: Rows) -> bool:
    """Returns whether all rows met their targets."""
    print(f"\n{title.capitalize()}\n")
    print_row(headings)
    print_row(["---"] * len(headings))
    all_met = True
    for (first, *rest), met in rows:
        print_row([first + ("" if met else " (MISSED)"), *rest])
        all_met &= met
    return all_met


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", nargs="+", metavar="SIZE:TYPE")
    tables = [*TABLES, "rows"]
    parser.add_argument("--tables", nargs="+", default=tables, choices=tables)
    parser.add_argument("--chart", type=Path, default=ROOT / "build" / "speed.svg")
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--pairs", type=int, default=5, help="alternating runs for each ratio")
    parser.add_argument("--chunks", type=int, default=20, help="of 512 tokens, for perplexity")
    parser.add_argument("--clients", type=int, nargs="+", default=serving_load.CLIENTS)
    options = parser.parse_args()
    options.bars = []

    def models_for(table: str) -> list[Model]:
        default = DEFAULT_OWN_MODELS if table in OWN_TABLES else DEFAULT_MODELS
        if table in SERVED_TABLES:
            default = DEFAULT_SERVED_MODELS
        if table == "speed":
            default = headline.MODELS
        return [Model.parse(name) for name in options.models or default]

    chosen = [table for table in options.tables if table in TABLES]
    for table in chosen:
        for model in models_for(table):
            model.file()
    device = run(WEFT, "info", "--threads", options.threads).stdout.split("\n\n")[0]
    print(device)
    all_met = True
    for table in chosen:
        rows_of, headings = TABLES[table]
        rows = (
            ([str(model), *cells], met)
            for model in models_for(table)
            for cells, met in rows_of(model, options)
        )
        all_met &= print_table(table, ["SmolLM2", *headings], rows)
    if "rows" in options.tables:
        all_met &= print_table("rows", ROW_COUNT_HEADINGS, row_count_rows())
    if options.bars:
        title = f"Weft's speed over llama.cpp's, on SmolLM2. {device[device.index('cpu (') :]}"
        options.chart.write_text(chart.draw(title.splitlines()[0], options.bars))
        print(f"\nThe chart is {options.chart}")
    return 0 if all_met else 1


if __name__ == "__main__":
    sys.exit(main())
