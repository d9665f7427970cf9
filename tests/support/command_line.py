"""Runs `weft` as a user would, and never lets it reach a hub."""

import json
import os
import subprocess
from dataclasses import dataclass

from locations import BIN

ASK = ["-p", "Hello", "-n", 2]


@dataclass
class Result:
    status: int
    out: str
    err: str


def environment(**changes):
    unwanted = {"WEFT_LOG", "WEFT_API_KEY"}
    inherited = {name: value for name, value in os.environ.items() if name not in unwanted}
    return inherited | {"HF_HUB_OFFLINE": "1"} | changes


def attempt(*arguments, stdin=b"", env=None, wrapper=()):
    done = subprocess.run(
        [*wrapper, BIN / "weft", *map(str, arguments)],
        input=stdin,
        capture_output=True,
        env=environment(**(env or {})),
        timeout=600,
    )
    return Result(done.returncode, done.stdout.decode(), done.stderr.decode())


def weft(*arguments, **options):
    result = attempt(*arguments, **options)
    assert result.status == 0, result.err
    return result


def weft_json(*arguments, **options):
    return json.loads(weft(*arguments, "--json", **options).out)


def error_of(result, status=1):
    """Checks that a run ended in exactly one line of error, and returns the line."""
    assert (result.status, result.out) == (status, ""), result.err
    *log, last = result.err.splitlines()
    assert last.startswith("weft: error: "), result.err
    assert all(line.startswith("weft: ") and "error" not in line for line in log), result.err
    return last


def refusal(*arguments, status=1, **options):
    return error_of(attempt(*arguments, **options), status)
