"""A real disk and a real cgroup that are too small. Tests are skipped where none can be made."""

import contextlib
import os
import re
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

import pytest


@dataclass
class SmallDisk:
    path: Path

    def leave_free(self, size):
        (self.path / "filler").write_bytes(bytes(shutil.disk_usage(self.path).free - size))

    def clear(self):
        (self.path / "filler").unlink()


@contextlib.contextmanager
def mounted_small_disk(folder):
    """It is mounted for one child process alone, and so cannot outlast the test."""
    script = 'mount -t tmpfs -o size=4m none "$0" && echo mounted && cat'
    command = ["unshare", "--map-root-user", "--mount", "sh", "-c", script, folder]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        if not holder.stdout.readline():
            pytest.skip("this user cannot mount a tmpfs")
        yield SmallDisk(Path(f"/proc/{holder.pid}/root{folder}"))


@contextlib.contextmanager
def memory_cgroup(size):
    """Gives a wrapper for a command. The group lies inside this process's own."""
    own = re.search(r"^\d+:memory:(.*)$", Path("/proc/self/cgroup").read_text(), re.MULTILINE)
    if not own:
        pytest.skip("with cgroup v2, a group that holds a process cannot limit one inside it")
    group = Path(f"/sys/fs/cgroup/memory{own[1]}/weft-test-{os.getpid()}")
    try:
        group.mkdir()
    except OSError as error:
        pytest.skip(f"this user cannot make a cgroup: {error}")
    try:
        (group / "memory.limit_in_bytes").write_text(str(size))
        yield ["sh", "-c", 'echo $$ >"$0/cgroup.procs" && exec "$@"', group]
    finally:
        group.rmdir()
