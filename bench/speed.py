"""Prefill and decode rates of Weft and llama.cpp, measured in turn on one file."""

import itertools
import json
import statistics
from dataclasses import dataclass
from typing import Any

from models import LLAMA_BIN, WEFT, Model, run

PHASES = {"prefill": (512, 0), "decode": (0, 64)}
"""Tokens of prompt and of reply."""


@dataclass(frozen=True)
class PeerFlags:
    flash_attention: str
    repack: int

    def __str__(self) -> str:
        return f"-fa {self.flash_attention} --repack {self.repack}"


@dataclass
class Comparison:
    flags: PeerFlags
    weft: list[float]
    peer: list[float]

    @property
    def ratios(self) -> list[float]:
        return [ours / theirs for ours, theirs in zip(self.weft, self.peer, strict=True)]

    @property
    def ratio(self) -> float:
        return statistics.median(self.ratios)


def weft_bench(model: Model, prompt: int, generate: int, threads: int) -> dict[str, Any]:
    options = f"--prompt {prompt} --generate {generate} --threads {threads} -r 1 --json"
    result: dict[str, Any] = json.loads(run(WEFT, "bench", model.file(), *options.split()).stdout)
    return result


def weft_rate(model: Model, phase: str, threads: int) -> float:
    return float(weft_bench(model, *PHASES[phase], threads)[f"{phase}_tokens_per_second"])


def peer_rate(model: Model, phase: str, threads: int, flags: PeerFlags) -> float:
    prompt, generate = PHASES[phase]
    options = f"-p {prompt} -n {generate} -t {threads} -r 1 -o json {flags}"
    output = run(LLAMA_BIN / "llama-bench", "-m", model.file(), *options.split()).stdout
    return float(json.loads(output)[0]["avg_ts"])


def compare(model: Model, phase: str, threads: int, pairs: int) -> Comparison:
    """Finds the peer's fastest flags for this phase, and then alternates the two engines."""
    choices = [PeerFlags(*flags) for flags in itertools.product(("on", "off"), (1, 0))]
    best = max(choices, key=lambda flags: peer_rate(model, phase, threads, flags))
    comparison = Comparison(best, [], [])
    for _ in range(pairs):
        comparison.weft.append(weft_rate(model, phase, threads))
        comparison.peer.append(peer_rate(model, phase, threads, best))
    return comparison
