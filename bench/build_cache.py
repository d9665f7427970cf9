"""Keeps what slow compilers make, under a hash of all that they were given."""

import hashlib
import os
import tempfile
from collections.abc import Callable
from pathlib import Path

FOLDER = Path(__file__).resolve().parents[1] / "build/compiled"


def kept(tool: str, inputs: object, make: Callable[[Path], object]) -> Path:
    """A folder that `make` has filled, now or in an earlier run. A failure is never kept."""
    installed = os.stat(tool)
    identity = repr((tool, installed.st_size, installed.st_ctime_ns, inputs))
    folder = FOLDER / hashlib.sha256(identity.encode()).hexdigest()[:32]
    if not folder.exists():
        FOLDER.mkdir(exist_ok=True)
        with tempfile.TemporaryDirectory(dir=FOLDER) as scratch:
            made = Path(scratch, "made")
            made.mkdir()
            make(made)
            if not folder.exists():  # Another process may have been quicker.
                made.rename(folder)
    return folder
