"""Runs weft-port, and builds and runs what it writes."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest
from locations import BIN, LLAMA_CPP

WEFT_PORT = Path(os.environ.get("WEFT_PORT_PROGRAM") or BIN / "weft-port")
DEPS = LLAMA_CPP.parent
NEEDS_TOOL = "a tool for porting is missing: "
# SYCL compiles a kernel at its first launch, and the tests share what it has compiled.
SYCL_CACHE = {"SYCL_CACHE_PERSISTENT": "1", "SYCL_CACHE_DIR": str(BIN.parent / "sycl-cache")}
# Optimising a kernel takes the CPU device far longer than a test runs it.
SYCL_UNOPTIMISED = {
    "SYCL_PROGRAM_COMPILE_OPTIONS": "-cl-opt-disable",
    "CL_CONFIG_CPU_O0_VECTORIZATION": "1",
}


def need(found, remedy):
    """Skips the test without a tool, or fails it in CI."""
    if not found:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(NEEDS_TOOL + remedy)
    return found


def compiler(target):
    if target == "hip":
        return need(shutil.which("hipcc"), "no hipcc; `scripts/setup.sh test` installs it")
    found = shutil.which("icpx") or shutil.which("icpx", path=DEPS / "sycl" / "bin")
    return need(found, "no icpx; with micromamba on the PATH, `scripts/setup.sh test` installs it")


def weft_port(*arguments, cwd=None):
    need(WEFT_PORT.exists(), "weft-port is not built; `make port` installs Clang 22 and builds it")
    command = [WEFT_PORT, *map(str, arguments)]
    done = subprocess.run(
        command, cwd=cwd, capture_output=True, text=True, errors="replace", timeout=600
    )
    missing = "CUDA's headers are not installed" in done.stderr
    need(not missing, "no CUDA headers; `scripts/setup.sh test` installs them")
    return done


def migrate(target, out, *arguments):
    """Must succeed. The arguments are files and options, and perhaps `--` and flags."""
    done = weft_port("--to", target, "--out", out, *arguments)
    assert done.returncode == 0, done.stderr
    return done


def diagnose(target, *arguments):
    """The diagnostics of the JSON report."""
    done = weft_port("--to", target, "--check", "--report", "json", *arguments)
    report = json.loads(done.stdout)
    assert done.returncode == (1 if report["errors"] else 0), done.stderr
    return report["diagnostics"]


def build(target, out, *cmake_options):
    """Builds an output folder as its CMakeLists.txt says, and returns where the programs are."""
    from build_cache import kept  # A GPU bundle has none.

    choice = f"-DCMAKE_CXX_COMPILER={compiler(target)}"

    def make(folder):
        for step in (
            ["-S", out, "-B", folder, "-GNinja", choice, *cmake_options],
            ["--build", folder],
        ):
            done = subprocess.run(
                ["cmake", *step], capture_output=True, text=True, errors="replace"
            )
            assert done.returncode == 0, (done.stdout + done.stderr)[-6000:]

    # The folder holds a copy of the runtime, and of every header that is not the system's.
    files = sorted(path for path in out.rglob("*") if path.is_file())
    sources = [(path.relative_to(out), path.read_bytes()) for path in files]
    return kept(compiler(target), (sources, cmake_options), make)


def run(program, *arguments, timeout=300, env=None):
    """Must succeed. Returns what it printed."""
    done = subprocess.run(
        [program, *arguments],
        capture_output=True,
        text=True,
        timeout=timeout,
        env=os.environ | SYCL_CACHE | (env or {}),
    )
    assert done.returncode == 0, (done.stdout + done.stderr)[-6000:]
    return done.stdout
