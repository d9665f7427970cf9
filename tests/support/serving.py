"""Runs `weft serve` on a free port of the loopback address."""

import contextlib
import json
import re
import signal
import subprocess
import tempfile
import time
from pathlib import Path

import httpx2
from command_line import environment
from locations import BIN

PATIENCE = 300  # Seconds. Only a test that fails waits this long.


def wait_for(condition, what):
    deadline = time.monotonic() + PATIENCE
    while not (result := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.01)
    return result


class Server:
    def __init__(self, process, log_file):
        self.process = process
        self._log_file = log_file
        self.url, port = wait_for(self._address, "the server to listen").groups()
        self.port = int(port)
        self.client = httpx2.Client(base_url=self.url, timeout=PATIENCE, trust_env=False)

    def _address(self):
        assert self.process.poll() is None, self.log()
        return re.search(r"listening on (http://\S+:(\d+))\n", self.log())

    def log(self):
        return self._log_file.read_text(errors="replace")

    def get(self, path, **options):
        return self.client.get(path, **options)

    def post(self, path, **options):
        return self.client.post(path, **options)

    def metrics(self):
        """Each sample's value, by its name and labels as they are written."""
        lines = self.get("/metrics").text.splitlines()
        samples = (line.rsplit(" ", 1) for line in lines if not line.startswith("#"))
        return {name: float(value) for name, value in samples}

    def wait_until_idle(self):
        wait_for(lambda: self.metrics()["weft_requests_in_flight"] == 0, "the server to be idle")


@contextlib.contextmanager
def serve(model, *flags, config=None, program=None, env=None):
    """Yields a Server. Unless the test has ended it, it must then stop cleanly on SIGTERM."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        command = [program or BIN / "weft", "serve", model, *flags]
        if config:
            (folder / "config.yaml").write_text(json.dumps(config))
            command += ["--config", folder / "config.yaml"]
        for flag, value in {"--threads": 1, "--port": 0}.items():
            if flag not in flags:
                command += [flag, value]
        with (folder / "log").open("wb") as log:
            process = subprocess.Popen(
                list(map(str, command)), stderr=log, env=environment(**(env or {}))
            )
        try:
            server = Server(process, folder / "log")
            with contextlib.closing(server.client):
                yield server
            process.terminate()
            assert process.wait(PATIENCE) in (0, -signal.SIGKILL), server.log()
        finally:
            process.kill()
            process.wait()
