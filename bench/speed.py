"""Prefill and decode rates of Weft and llama.cpp, measured in turn on one file."""

import itertools
import json
import statistics
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from models import LLAMA_BIN, WEFT, Model, run


@dataclass(frozen=True)
class Work:
    """It is a decode if it generates, and otherwise a prefill."""

    name: str
    prompt: int = 0
    generate: int = 0
    depth: int = 0
    streams: int = 1

    @property
    def phase(self) -> str:
        return "decode" if self.generate else "prefill"

    @property
    def tokens(self) -> int:
        return (self.generate or self.prompt) * self.streams


@dataclass
class Comparison:
    """Rates, of which more is better."""

    flags: str
    weft: list[float]
    peer: list[float]

    @property
    def ratios(self) -> list[float]:
        return [ours / theirs for ours, theirs in zip(self.weft, self.peer, strict=True)]

    @property
    def ratio(self) -> float:
        return statistics.median(self.ratios)


def all_flags(*choices: tuple[str, ...]) -> list[str]:
    return [" ".join(flags) for flags in itertools.product(*choices)]


FLASH_ATTENTION = ("-fa on", "-fa off")
REPACKING = ("--repack", "--no-repack")
UNIFIED_CACHE = ("-kvu", "-no-kvu")


def alternate(
    weft: Callable[[], float], peer: Callable[[str], float], choices: list[str], pairs: int
) -> Comparison:
    """Finds the peer's fastest flags, and then runs the two in turn."""
    comparison = Comparison(max(choices, key=peer), [], [])
    for _ in range(pairs):
        comparison.weft.append(weft())
        comparison.peer.append(peer(comparison.flags))
    return comparison


def weft_bench(model: Model, work: Work, threads: int, *flags: str) -> dict[str, Any]:
    options = f"-p {work.prompt} -n {work.generate} -d {work.depth} --streams {work.streams}"
    options += f" --threads {threads} -r 1 --json"
    output = run(WEFT, "bench", model.file(), *options.split(), *flags).stdout
    result: dict[str, Any] = json.loads(output)
    return result


def peer_rate(model: Model, work: Work, threads: int, flags: str) -> float:
    options = f"-p {work.prompt} -n {work.generate} -d {work.depth} -t {threads} -r 1 -o json"
    output = run(LLAMA_BIN / "llama-bench", "-m", model.file(), *f"{options} {flags}".split())
    return float(json.loads(output.stdout)[0]["avg_ts"])


def peer_streams_rate(model: Model, work: Work, threads: int, flags: str) -> float:
    context = work.streams * (work.prompt + work.generate)
    options = f"-npp {work.prompt} -ntg {work.generate} -npl {work.streams} -c {context}"
    options += f" -t {threads} --output-format jsonl {flags}"
    output = run(LLAMA_BIN / "llama-batched-bench", "-m", model.file(), *options.split()).stdout
    return float(json.loads(output[output.index('{"n_kv_max"') :].splitlines()[0])["speed_tg"])


def compare(model: Model, work: Work, threads: int, pairs: int) -> Comparison:
    if work.streams > 1:
        peer, choices = peer_streams_rate, all_flags(FLASH_ATTENTION, REPACKING, UNIFIED_CACHE)
    else:
        peer, choices = peer_rate, all_flags(FLASH_ATTENTION, ("--repack 1", "--repack 0"))
    return alternate(
        lambda: float(weft_bench(model, work, threads)[f"{work.phase}_tokens_per_second"]),
        lambda flags: peer(model, work, threads, flags),
        choices,
        pairs,
    )


@dataclass
class Shares:
    ceiling: str
    """The one that is nearer."""
    of_ceiling: float
    serial: float


def shares(model: Model, work: Work, threads: int, rate: float) -> Shares:
    """Of a run at `rate` tokens a second. Its bytes and operations come from a profile."""
    profile = weft_bench(model, work, threads, "--profile")[f"{work.phase}_profile"]
    ceilings, total = profile["ceilings"], profile["rows"][-1]
    kind = "bf16" if model.weights == "BF16" else "int8"
    least_seconds = {
        "bandwidth": total["bytes"] / ceilings["bytes_per_second"],
        f"{kind} peak": total["operations"] / ceilings[f"{kind}_per_second"],
    }
    nearer = max(least_seconds, key=least_seconds.__getitem__)
    serial = total["serial_seconds"] / total["seconds"]
    return Shares(nearer, least_seconds[nearer] * rate / work.tokens, serial)
