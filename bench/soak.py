"""Sends `weft serve` mixed requests, a third of them cancelled or malformed.

It fails on any 5xx or wrong status, a page or file descriptor that is not given back, memory that
grows, a change in the answer to one fixed request, or an unclean exit.
"""

import argparse
import contextlib
import http.client
import itertools
import json
import os
import random
import re
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from models import ROOT, WEFT
from soak_requests import MAX_BODY_BYTES, TEMPLATE, Fate, Request, make_request

PATIENCE = 600
ROUNDS = 10
WARM_ROUNDS = 4  # In these, the caches and the allocator's arenas fill.
MOST_GROWTH_MB = 32
# An arena grows in rare jumps, and a leak in every round, so the median round shows a small leak.
MOST_KB_PER_REQUEST = 5
# A cache so small that replies are paused for room and blocks are evicted, with two layer groups.
CONFIG = {
    "max_seq_len": 640,
    "max_batch_size": 12,
    "kv_cache_config": {"max_tokens": 640, "max_attention_window": [64, 640]},
}
WITNESS = {"prompt": "The capital of France", "max_tokens": 8, "temperature": 0, "logprobs": 2}
LAST_EVENT = re.compile(rb"\[DONE\]|message_stop|response\.(completed|incomplete)")


def race_command() -> list[str]:
    """GCC 12's ThreadSanitizer cannot start where a kernel randomises 32 bits of an address."""
    fixed_addresses = ["setarch", "--addr-no-randomize"]
    is_allowed = subprocess.run([*fixed_addresses, "true"], capture_output=True).returncode == 0
    return [*(fixed_addresses if is_allowed else []), str(ROOT / "build/race/bin/weft")]


class SoakError(Exception):
    pass


def require(condition: object, complaint: str) -> None:
    if not condition:
        raise SoakError(complaint)


def wait_for(condition: Callable[[], object], what: str) -> None:
    deadline = time.monotonic() + PATIENCE
    while not condition():
        require(time.monotonic() < deadline, f"gave up waiting for {what}")
        time.sleep(0.02)


@dataclass(frozen=True)
class Server:
    pid: int
    port: int

    def ask(self, path: str, body: bytes | None = None) -> tuple[int, bytes]:
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=PATIENCE)
        with contextlib.closing(connection):
            connection.request("GET" if body is None else "POST", path, body)
            response = connection.getresponse()
            return response.status, response.read()

    def metric(self, pattern: str) -> int:
        """The sum of the samples that match."""
        lines = self.ask("/metrics")[1].decode().splitlines()
        return round(sum(float(line.split()[-1]) for line in lines if re.match(pattern, line)))

    def resident_megabytes(self) -> float:
        pages = int(Path(f"/proc/{self.pid}/statm").read_text().split()[1])
        return pages * os.sysconf("SC_PAGE_SIZE") / 1e6

    def open_files(self) -> int:
        return len(os.listdir(f"/proc/{self.pid}/fd"))

    def witness(self) -> object:
        return json.loads(self.ask("/v1/completions", json.dumps(WITNESS).encode())[1])["choices"]


@contextlib.contextmanager
def running_server(command: list[str]) -> Iterator[Server]:
    with tempfile.TemporaryDirectory() as folder:
        config, template, log = (Path(folder, name) for name in ["c.yaml", "t.jinja", "log"])
        config.write_text(json.dumps(CONFIG))
        template.write_text(TEMPLATE)
        flags = ["--config", config, "--chat-template", template, "--port", 0]
        flags += ["--max-body-bytes", MAX_BODY_BYTES]
        with log.open("wb") as errors:
            process = subprocess.Popen([*command, *map(str, flags)], stderr=errors)

        def ports() -> list[str]:
            require(process.poll() is None, "the server did not start")
            return re.findall(r"listening on \S+:(\d+)\n", log.read_text())

        try:
            wait_for(ports, "the server to listen")
            yield Server(process.pid, int(ports()[0]))
            process.terminate()
            require(process.wait(PATIENCE) == 0, f"the server exited with {process.returncode}")
        except Exception:
            print(log.read_text(errors="replace")[:20_000], file=sys.stderr)
            raise
        finally:
            process.kill()
            process.wait()


def hang_up(server: Server, request: Request) -> None:
    """While sending, just after, or once the server has had a few steps or many."""
    rng = random.Random(request.body)
    head = f"POST {request.path} HTTP/1.1\r\nHost: soak\r\nContent-Length: {len(request.body)}"
    whole = head.encode() + b"\r\n\r\n" + request.body
    with socket.create_connection(("127.0.0.1", server.port), PATIENCE) as client:
        if rng.random() < 0.1:
            client.sendall(whole[: rng.randrange(len(whole))])
            return
        client.sendall(whole)
        last_step = server.metric("weft_steps_total") + rng.choice([0, 1, 3, 10, 30])
        wait_for(
            lambda: (
                server.metric("weft_steps_total") >= last_step
                or server.metric("weft_requests_in_flight") == 0
            ),
            "a step",
        )


def send(server: Server, request: Request) -> None:
    if request.fate is Fate.CANCELLED:
        hang_up(server, request)
        return
    status, answer = server.ask(request.path, request.body)
    story = f"{request.path} {request.body[:1000]!r} got {status} {answer[-500:]!r}"
    expected = {Fate.COMPLETED: [200], Fate.MALFORMED: [400, 413], Fate.GARBLED: [200, 400]}
    require(status in expected[request.fate], story)
    if status != 200:
        require(json.loads(answer)["error"]["message"], story)
    elif answer.startswith(b"{"):
        require(json.loads(answer)["usage"], story)
        require(request.fate is Fate.GARBLED or not request.streamed, story)
    else:
        require(LAST_EVENT.search(answer.rstrip().rpartition(b"\n\n")[2]), story)


def check_at_rest(server: Server, open_files: int) -> None:
    wait_for(lambda: server.metric("weft_requests_in_flight") == 0, "the server to be idle")
    wait_for(lambda: server.open_files() <= open_files, "file descriptors to be closed")
    for what, pattern in {
        "pages are still pinned": r'weft_cache_pages.*"pinned"',
        "responses were 5xx": r'weft_http_responses_total\{status="5',
        "replies failed": r'weft_replies_total\{finish="failed"',
    }.items():
        count = server.metric(pattern)
        require(count == 0, f"{count} {what}")


def soak(server: Server, requests: list[Request], clients: int) -> list[float]:
    """Returns the resident megabytes after each round."""
    witness = server.witness()
    open_files = server.open_files()
    memory = []
    for number in range(ROUNDS):
        share = requests[number * len(requests) // ROUNDS : (number + 1) * len(requests) // ROUNDS]
        with ThreadPoolExecutor(clients) as pool:
            sent = pool.map(lambda request: send(server, request), share)
            require(server.witness() == witness, "the answer to the fixed request changed")
            list(sent)
        check_at_rest(server, open_files)
        memory.append(server.resident_megabytes())
        print(f"round {number + 1} of {ROUNDS}: {memory[-1]:.1f} MB resident", flush=True)
    return memory


def check_memory(megabytes: list[float], round_requests: float) -> None:
    growth = megabytes[-1] - megabytes[0]
    rises = [after - before for before, after in itertools.pairwise(megabytes)]
    per_request = statistics.median(rises) * 1000 / round_requests
    print(f"growth once warm: {growth:+.1f} MB; median {per_request:+.1f} kB a request")
    require(growth <= MOST_GROWTH_MB, f"memory grew by over {MOST_GROWTH_MB} MB")
    require(per_request <= MOST_KB_PER_REQUEST, f"over {MOST_KB_PER_REQUEST} kB a request is kept")


def print_counts(server: Server, requests: list[Request]) -> None:
    fates = Counter(request.fate.value for request in requests)
    print("requests:", ", ".join(f"{count} {fate}" for fate, count in fates.most_common()))
    for label, pattern in {
        "4xx responses": r'weft_http_responses_total\{status="4',
        "5xx responses": r'weft_http_responses_total\{status="5',
        "replies cancelled in the engine": r'weft_replies_total\{finish="cancelled"',
        "replies paused for room": "weft_preemptions_total",
        "tokens generated": "weft_generated_tokens_total",
        "prompt tokens found cached": "weft_cached_tokens_total",
        "pages pinned at the end": r'weft_cache_pages.*"pinned"',
    }.items():
        print(f"{label}: {server.metric(pattern)}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--requests", type=int, default=2000)
    parser.add_argument("--clients", type=int, default=16)
    parser.add_argument("--threads", type=int, help="the engine's; by default, one for each core")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--race", action="store_true", help="run the ThreadSanitizer build")
    options = parser.parse_args()

    rng = random.Random(options.seed)
    requests = [make_request(rng, number) for number in range(options.requests)]
    command = [*(race_command() if options.race else [str(WEFT)]), "serve", options.model]
    if options.threads:
        command += ["--threads", str(options.threads)]
    started = time.monotonic()
    with running_server(command) as server:
        memory = soak(server, requests, options.clients)
        print_counts(server, requests)

    if not options.race:  # The sanitizer's own records keep growing.
        check_memory(memory[WARM_ROUNDS - 1 :], options.requests / ROUNDS)
    print(f"passed in {time.monotonic() - started:.0f} s")


if __name__ == "__main__":
    try:
        main()
    except SoakError as error:
        sys.exit(f"soak failed: {error}")
