"""One chat load on `weft serve` and on llama-server, and what serving costs over `weft bench`."""

import json
import math
import random
import tempfile
from dataclasses import dataclass
from pathlib import Path

import servers
import speed
from clients import Json, Run, run_clients
from models import WEFT, Model, run
from shortcuts import time_generate

CLIENTS = [1, 8, 32]
SYSTEM_WORDS = [0, 256]
QUESTION_WORDS = 32
REPLY_TOKENS = 32
WORDS = (
    "river stone garden window horse letter winter bridge forest market candle mountain "
    "doctor island kitchen music ocean paper queen road school table village water"
)
"""Common enough to be a token each."""
PEER_FLAGS = speed.all_flags(speed.FLASH_ATTENTION, speed.REPACKING, speed.UNIFIED_CACHE)
TUNING_CLIENTS = 8

BURST_PROMPT_TOKENS = 16
BURST_STEPS = 64


def random_words(count: int, seed: str) -> str:
    return " ".join(random.Random(seed).choices(WORDS.split(), k=count))


@dataclass(frozen=True)
class Load:
    clients: int
    system_words: int

    def request(self, seed: str) -> Json:
        question = f"{random_words(QUESTION_WORDS, seed)}\nWrite a long story with these words."
        system = [{"role": "system", "content": random_words(self.system_words, "system")}]
        shared = system if self.system_words else []
        return {"messages": [*shared, {"role": "user", "content": question}]}

    def send(self, port: int, name: str, count: int, tokens: int) -> Run:
        """Runs of one name hold the same questions, and runs of different names share none."""
        requests = [self.request(f"{name} {index}") for index in range(count)]
        path = "/v1/chat/completions"
        return run_clients(port, path, requests, clients=self.clients, tokens=tokens)

    def warm_up(self, port: int) -> None:
        """All at once, so that every slot of the peer holds the system prompt."""
        self.send(port, "warm-up", self.clients, tokens=4)

    def measure(self, port: int, pair: int) -> Run:
        return self.send(port, f"pair {pair}", max(2 * self.clients, 4), REPLY_TOKENS)


def best_peer_flags(model: Model, threads: int, load: Load) -> str:
    def rate(flags: str) -> float:
        with servers.peer(model, threads, load.clients, flags) as port:
            load.warm_up(port)
            return load.send(port, "tuning", load.clients, REPLY_TOKENS).tokens_per_second

    return max(PEER_FLAGS, key=rate)


def compare(
    model: Model, threads: int, load: Load, flags: str, pairs: int
) -> tuple[list[Run], list[Run]]:
    """The runs of Weft and of the peer. Each goes first in turn, while the other is idle."""
    with (
        servers.weft(model, threads) as weft,
        servers.peer(model, threads, load.clients, flags) as peer,
    ):
        runs: dict[int, list[Run]] = {weft: [], peer: []}
        for port in runs:
            load.warm_up(port)
        for pair in range(pairs):
            for port in (peer, weft) if pair % 2 else (weft, peer):
                runs[port].append(load.measure(port, pair))
    return runs[weft], runs[peer]


def percentile(values: list[float], percent: int) -> float:
    """By nearest rank, so it is always a value that was seen."""
    return sorted(values)[math.ceil(len(values) * percent / 100) - 1]


def direct_rate(model: Model, threads: int, streams: int) -> float:
    """Reply tokens a second in `weft bench`, over its prefill and its decode together."""
    options = f"--prompt {BURST_PROMPT_TOKENS} --generate {BURST_STEPS} --streams {streams} -r 1"
    command = [WEFT, "bench", model.file(), "--threads", threads, "--json", *options.split()]
    result = json.loads(run(*command).stdout)
    seconds_each = BURST_PROMPT_TOKENS / float(result["prefill_tokens_per_second"])
    seconds_each += BURST_STEPS / float(result["decode_tokens_per_second"])
    return (BURST_STEPS + 1) / seconds_each  # The prefill gives a token too.


def burst_requests(streams: int) -> list[Json]:
    first_tokens = range(1000, 1000 + streams)
    return [{"prompt": list(range(at, at + BURST_PROMPT_TOKENS))} for at in first_tokens]


def generated_rate(model: Model, threads: int, streams: int) -> float:
    """The same work in `weft generate`, which also chooses the tokens, but has no HTTP."""
    flags = f"-n {BURST_STEPS + 1} -t {threads} --ignore-eos --temperature 0"
    flags += " --speculate off --no-prefix-reuse"
    _, seconds, _ = time_generate(model, burst_requests(streams), flags)
    return streams * (BURST_STEPS + 1) / seconds


def served_rate(model: Model, threads: int, streams: int) -> float:
    """The same work through a new server, which like `weft bench` fills every step."""
    requests = burst_requests(streams)

    def burst(port: int, tokens: int) -> Run:
        path = "/v1/completions"
        return run_clients(port, path, requests, clients=streams, tokens=tokens, timed=False)

    with tempfile.TemporaryDirectory() as folder:
        config = Path(folder, "config.yaml")
        config.write_text("scheduler_config: {inter_token_ms: 0}\n")
        with servers.weft(model, threads, "--no-prefix-reuse", "--config", config) as port:
            burst(port, tokens=1)
            return burst(port, BURST_STEPS + 1).tokens_per_second


def http_rates(model: Model, threads: int, streams: int, rounds: int) -> list[list[float]]:
    """The rates of `weft bench`, `weft generate` and the server. Each goes first in turn."""
    measures = [direct_rate, generated_rate, served_rate]
    rates: list[list[float]] = [[] for _ in measures]
    for number in range(rounds):
        for turn in range(number, number + len(measures)):
            which = turn % len(measures)
            rates[which].append(measures[which](model, threads, streams))
    return rates
