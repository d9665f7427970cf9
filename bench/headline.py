"""The work on which Weft is set against llama.cpp, and its targets."""

import statistics
from collections.abc import Iterator
from dataclasses import dataclass

import launch
import serving_load
import speed
from clients import Run
from models import Model
from speed import Comparison, Work

PREFILL = Work("prefill 512", prompt=512)
DECODE = Work("decode", generate=64)
STREAMS = [Work(f"decode, {count} streams", 32, 32, streams=count) for count in (4, 16)]
LONG = [Work("prefill 4,096", prompt=4096), Work("decode after 4,096", generate=64, depth=4096)]
SERVED_CLIENTS = 32

MODELS = ["360M:BF16", "360M:Q8_0", "360M:Q4_0", "1.7B:Q4_K_M", "135M:Q8_0"]
MORE_WORK = {"360M Q8_0": STREAMS, "1.7B Q4_K_M": STREAMS}


@dataclass
class Result:
    name: str
    comparison: Comparison
    target: float
    met: bool
    note: str = ""


def target_of(model: Model, work: Work) -> tuple[float, float | None]:
    """The ratio to the peer, and a share of the ceiling that will do instead."""
    if work == PREFILL:
        return (1.5, 0.75) if model.weights == "BF16" else (1.8, 0.55)
    if work == DECODE:
        return 1.35, 0.85
    return 2.3 if work in STREAMS else 2.0, None


def bench_result(model: Model, work: Work, threads: int, pairs: int) -> Result:
    comparison = speed.compare(model, work, threads, pairs)
    shares = speed.shares(model, work, threads, statistics.median(comparison.weft))
    ratio, share = target_of(model, work)
    met = comparison.ratio >= ratio or (share is not None and shares.of_ceiling >= share)
    note = f"{shares.of_ceiling:.0%} of {shares.ceiling}; {shares.serial:.1%} serial"
    return Result(work.name, comparison, ratio, met, note)


def serving_result(model: Model, threads: int, pairs: int) -> Result:
    def p99(runs: list[Run]) -> float:
        gaps = [gap for run in runs for reply in run.replies for gap in reply.gaps]
        return 1e3 * serving_load.percentile(gaps, 99)

    load = serving_load.Load(SERVED_CLIENTS, system_words=0)
    flags = serving_load.best_peer_flags(model, threads, load)
    ours, theirs = serving_load.compare(model, threads, load, flags, pairs)
    rates = [[run.tokens_per_second for run in runs] for runs in (ours, theirs)]
    comparison, target = Comparison(flags, *rates), 2.0
    met = comparison.ratio >= target and p99(ours) < p99(theirs)
    note = f"p99 between tokens: {p99(ours):.0f} ms; {p99(theirs):.0f}"
    return Result(f"serving {SERVED_CLIENTS} clients", comparison, target, met, note)


def launch_result(model: Model, threads: int, pairs: int) -> Result:
    comparison = launch.compare(model, threads, pairs)
    ours, theirs = (1 / statistics.median(rates) for rates in (comparison.weft, comparison.peer))
    note = f"launches a second: each takes {ours:.2f} s; {theirs:.2f}"
    return Result("launch to first token", comparison, 1.0, comparison.ratio >= 1, note)


def results(model: Model, threads: int, pairs: int) -> Iterator[Result]:
    works = LONG if model.size == "135M" else [PREFILL, DECODE, *MORE_WORK.get(str(model), [])]
    for work in works:
        yield bench_result(model, work, threads, pairs)
    if str(model) == "360M Q8_0":
        yield serving_result(model, threads, pairs)
    if str(model) == "1.7B Q4_K_M":
        yield launch_result(model, threads, pairs)
