"""Compiles the OpenCL kernels for Intel GPUs with ocloc, and reads their machine code.

It needs no GPU. Run alone, it prints the table in docs/opencl.md."""

import functools
import json
import os
import re
import shutil
import struct
import subprocess
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from build_cache import kept

LISTER = Path(__file__).resolve().parents[1] / "build/bin/opencl_programs"
LIBRARIES = Path("/usr/lib/x86_64-linux-gnu")
HEAD_SIZES = [64, 80, 96, 128, 256, 512]
# The driver defines these for a real device, and this version of ocloc does not.
DPAS_EXTENSIONS = [
    "subgroup_matrix_multiply_accumulate",
    "bfloat16_conversions",
    "subgroup_local_block_io",
]
# The numbers of the notes in a binary. Arrays that stay in memory count as spills too.
LOCAL_MEMORY, SCRATCH, PRIVATE_MEMORY = 15, 18, 38


@dataclass(frozen=True)
class Assembly:
    """Of one kernel."""

    lines: list[str] = field(repr=False)
    spill_bytes: int
    local_bytes: int

    def loops(self) -> list[list[str]]:
        """The instructions from each label to the last jump back to it."""
        labels = {line[:-1]: at for at, line in enumerate(self.lines) if line.endswith(":")}
        ends = {}
        for at, line in enumerate(self.lines):
            for label in re.findall(r"\bL\d+\b(?!:)", line):
                if labels.get(label, at) < at:
                    ends[labels[label]] = at
        return [
            [line for line in self.lines[first : last + 1] if not line.endswith(":")]
            for first, last in ends.items()
        ]

    def inner_loop(self, opcode: str) -> list[str]:
        """The shortest of the loops that have the most of an instruction."""
        return max(self.loops(), key=lambda loop: (count(loop, opcode), -len(loop)), default=[])

    def share(self, opcode: str) -> float:
        loop = self.inner_loop(opcode)
        return count(loop, opcode) / max(len(loop), 1)


def count(lines: list[str], opcode: str) -> int:
    return sum(bool(re.match(rf"(\(\S+\)\s+)?{opcode}\b", line)) for line in lines)


@functools.cache
def programs(gpu: str) -> dict[str, Any]:
    listing: dict[str, Any] = json.loads(subprocess.check_output([LISTER, gpu]))
    return listing


def ocloc(folder: Path, *arguments: str) -> str:
    environment = os.environ | {"LD_LIBRARY_PATH": str(folder)}
    done = subprocess.run(
        ["ocloc", *arguments], cwd=folder, env=environment, capture_output=True, text=True
    )
    if done.returncode != 0:
        raise RuntimeError(f"ocloc {arguments[0]} failed:\n{done.stdout}{done.stderr}")
    return done.stdout


def build(gpu: str, source: str, options: str) -> dict[str, Assembly]:
    """By kernel."""
    if gpu != "tgllp":
        options += "".join(f" -Dcl_intel_{name}" for name in DPAS_EXTENSIONS)

    def make(folder: Path) -> None:
        (folder / "k.cl").write_text(source)
        # Its disassembler looks for the library under a name that Debian does not install.
        for library in LIBRARIES.glob("libiga64.so.1"):
            (folder / "libiga64.so").symlink_to(library)
        ocloc(folder, "compile", "-file", "k.cl", "-device", gpu, "-options", options,
              "-output", "k", "-output_no_suffix")  # fmt: skip
        binary = next(file for file in ["k", "k.bin"] if (folder / file).exists())
        ocloc(folder, "disasm", "-file", binary, "-device", gpu, "-dump", "out")

    back_end = [library.resolve() for library in LIBRARIES.glob("libigc.so.*")]
    inputs = (sorted(back_end), gpu, source, options)
    return read_dump(kept(shutil.which("ocloc") or "ocloc", inputs, make) / "out")


def read_dump(folder: Path) -> dict[str, Assembly]:
    kernels = {}
    for notes in (folder / "PTM.txt").read_text().split("KernelName ")[1:]:
        name = notes.split()[0]
        words = {
            int(token): struct.unpack(
                f"<{len(data.split()) // 4}I", bytes(int(x, 16) for x in data.split())
            )
            for token, data in re.findall(r"Token (\d+)\n.*\n\s*Hex (.*)", notes)
            if int(token) in (LOCAL_MEMORY, SCRATCH, PRIVATE_MEMORY)
        }
        text = (folder / f"{name}_KernelHeap.asm").read_text()
        kernels[name] = Assembly(
            lines=[line.strip() for line in text.splitlines() if line.strip()],
            spill_bytes=words.get(SCRATCH, (0, 0))[1] + words.get(PRIVATE_MEMORY, (0, 0, 0, 0))[3],
            local_bytes=words.get(LOCAL_MEMORY, (0, 0))[1],
        )
    return kernels


def compiled(gpu: str, name: str) -> dict[str, Assembly]:
    return build(gpu, programs(gpu)[name]["source"], programs(gpu)[name]["options"])


def main() -> None:
    print("| Head | GPU | Keys by queries | `dpas` share | Local memory | Spills |")
    print("|---|---|---|---|---|---|")
    for head in HEAD_SIZES:
        for gpu in ["dg2", "pvc"]:
            name = f"prefill {head} f16"
            tile, kernel = programs(gpu)[name], compiled(gpu, name)["attend"]
            print(
                f"| {head} | {gpu} | {tile['keys']} by {tile['queries']} "
                f"| {kernel.share('dpas'):.0%} | {kernel.local_bytes / 1024:.0f} KB "
                f"| {kernel.spill_bytes or 'none'} |"
            )


if __name__ == "__main__":
    main()
