"""A short form of `make soak`."""

import subprocess
import sys

from command_line import environment
from locations import ROOT


def soak(model, *flags):
    command = [sys.executable, ROOT / "bench" / "soak.py", "--model", model, *flags]
    done = subprocess.run(
        list(map(str, command)), env=environment(), capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr


def test_mixed_requests_cause_no_failure_and_no_leak(babbler):
    soak(babbler, "--requests", 500, "--threads", 1)


def test_mixed_requests_cause_no_data_race(babbler):
    """A race that the sanitizer sees becomes the server's exit status."""
    soak(babbler, "--race", "--requests", 150, "--threads", 2)
