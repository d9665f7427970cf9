"""weft-port's time for a file over Clang's own parse of it, in CPU time."""

import argparse
import os
import resource
import sys
import tempfile
from pathlib import Path

from models import DEPS, ROOT, run

TARGET_RATIO = 1.5
FLAGS = ["-std=c++20", f"-I{ROOT / 'src'}", f"-I{ROOT / 'include'}"]
FILES = [
    "tests/port/rules/hazards.cu",
    "tests/port/cuda/groups.cu",
    "tests/port/ptx/atom.cu",
    "src/backend/gpu/attention/prefill.cu",
    "src/backend/gpu/matrix/few.cu",
]


def cpu_seconds(command: list[object]) -> float:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    run(*command)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def cuda_headers() -> Path:
    for home in (os.environ.get("CUDA_PATH", ""), "/usr/local/cuda", DEPS / "cuda"):
        if home and Path(home, "include/cuda_runtime.h").exists():
            return Path(home, "include")
    sys.exit("CUDA's headers are missing; `make port` installs them")


def clang_parse(headers: Path, scratch: Path) -> list[object]:
    """The device's pass alone: by default, Clang would parse the file for the host too."""
    (scratch / "curand_mtgp32_kernel.h").touch()  # Clang includes it, and it may not be installed.
    return [
        *("clang++-22", "-fsyntax-only", "-w", "--cuda-device-only", "--cuda-gpu-arch=sm_80"),
        *("-nocudainc", "-nocudalib", "--cuda-feature=+ptx87"),
        *("-Xclang", "-target-sdk-version=12.9", "-include", "__clang_cuda_runtime_wrapper.h"),
        *("-isystem", scratch, "-isystem", headers, "-isystem", headers / "cccl"),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="*", type=Path, default=[ROOT / name for name in FILES])
    parser.add_argument("--rounds", type=int, default=5, help="the fastest counts")
    parser.add_argument("--program", type=Path, default=ROOT / "build/bin/weft-port")
    options = parser.parse_args()
    headers = cuda_headers()

    print("| File | Clang, s | To SYCL | To HIP |\n|---|---|---|---|")
    worst = 0.0
    for file in options.files:
        rounds = []
        for _ in range(options.rounds):
            with tempfile.TemporaryDirectory() as scratch:
                commands = [[*clang_parse(headers, Path(scratch)), file, *FLAGS]]
                for target in ("sycl", "hip"):
                    where = ["--out", Path(scratch, target), "--cuda-include-path", headers]
                    commands.append([options.program, "--to", target, *where, file, "--", *FLAGS])
                rounds.append([cpu_seconds(command) for command in commands])
        clang, sycl, hip = map(min, zip(*rounds, strict=True))
        worst = max(worst, sycl / clang, hip / clang)
        print(f"| `{file.name}` | {clang:.2f} | {sycl / clang:.2f}x | {hip / clang:.2f}x |")
    if worst > TARGET_RATIO:
        sys.exit(f"{worst:.2f}x is over the target of {TARGET_RATIO}x")


if __name__ == "__main__":
    main()
