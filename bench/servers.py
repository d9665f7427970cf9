"""Starts `weft serve` or llama-server on loopback, for as long as a `with` block lasts."""

import contextlib
import http.client
import socket
import subprocess
import tempfile
import time
from collections.abc import Iterator

from clients import HOST
from models import LLAMA_BIN, WEFT, Model

START_SECONDS = 300
SLOT_TOKENS = 512
"""The context of each of the peer's slots: no more than the load needs."""


def is_healthy(port: int) -> bool:
    with contextlib.closing(http.client.HTTPConnection(HOST, port, timeout=10)) as connection:
        try:
            connection.request("GET", "/health")
            return connection.getresponse().status == 200
        except OSError:
            return False


@contextlib.contextmanager
def running(*command: object) -> Iterator[int]:
    """Yields the port, once the server is ready."""
    with socket.create_server((HOST, 0)) as unused:
        port = unused.getsockname()[1]
    words = [str(word) for word in (*command, "--host", HOST, "--port", port)]
    deadline = time.monotonic() + START_SECONDS
    with tempfile.TemporaryFile("w+", errors="replace") as log:
        process = subprocess.Popen(words, stdout=log, stderr=log)
        try:
            while not is_healthy(port):
                if process.poll() is not None or time.monotonic() > deadline:
                    log.seek(0)
                    failure = f"{' '.join(words)} did not start (status {process.returncode})"
                    raise SystemExit(f"{failure}:\n{log.read()[-2000:]}")
                time.sleep(0.05)
            yield port
        finally:
            process.kill()
            process.wait()


def weft(model: Model, threads: int, *flags: object) -> contextlib.AbstractContextManager[int]:
    # The peer makes no drafts by default, and a small greedy model would flatter them.
    return running(WEFT, "serve", model.file(), "--threads", threads, "--speculate", "off", *flags)


def peer(
    model: Model, threads: int, clients: int, flags: str
) -> contextlib.AbstractContextManager[int]:
    # Each slot keeps its own prompt, so copying prompts to the host cache would only cost time.
    options = (
        f"-t {threads} -np {clients} -c {clients * SLOT_TOKENS} --cache-ram 0 "
        f"--offline --no-ui --log-verbosity 1 {flags}"
    )
    return running(LLAMA_BIN / "llama-server", "-m", model.file(), *options.split())
