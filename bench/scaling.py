"""What ten times the input costs, in processor time and peak memory, for each kind of input.

The cost of the smallest input is taken off both. It exits with 1 if one grows more than it should.
Arguments choose among the rows, by name.
"""

import json
import subprocess
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from models import WEFT, Model

MOST_GROWTH = 20
"""A sort, or falling out of the processor's cache, may double it. A square would give 100."""
ROUNDS = 3
LEAST_SECONDS = 0.03
LEAST_MEGABYTES = 4
"""Less than these is lost in the noise."""

Cost = tuple[float, float]
"""Seconds and megabytes."""


@dataclass
class Case:
    size: int
    write: Callable[[int], str]
    """The text of FILE, for a size."""
    command: str
    file: str = "input"
    outcome: str = ""
    """If the input is to be refused once it has been read, part of the message."""


def keys(count: int) -> dict[str, int]:
    return {f"key{number}": number for number in range(count)}


def chat(count: int) -> str:
    turns = [{"role": role, "content": "Some words. " * 360} for role in ("user", "assistant")]
    return json.dumps({"messages": turns * (count // 2 + 1)})


def kernels(count: int) -> str:
    body = "__shared__ int s[32]; if (threadIdx.x > *x) return; s[0] = 1; __syncthreads(); *x = *s;"
    return "".join(f"__global__ void k{number}(int* x) {{ {body} }}\n" for number in range(count))


def one_kernel(statement: str) -> Callable[[int], str]:
    return lambda count: f"__global__ void k(int* x) {{ int a = *x;\n{statement * count}*x = a; }}"


TOKENIZE = "weft tokenize MODEL -f FILE"
GENERATE = "weft generate MODEL -i FILE -n 1 --max-seq-len 32"
# Repacking has a peak of its own, which would hide all the memory of the smaller input.
READ = f"{GENERATE} --no-repack"
MIGRATE = "weft-port --to sycl --check FILE"
BARRIER = "if (threadIdx.x > a) return; a = x[a]; __syncthreads();\n"
BRANCH = "if (threadIdx.x > a) { a = x[a]; __syncthreads(); }\n"
PTX = 'asm("add.s32 %0, %0, 1;" : "+r"(a));\n'
# Sizes aim to stand above the noise in starting a program. YAML has a limit of 1 MiB.
CASES = {
    "Words": Case(300_000, lambda n: " ".join(keys(n)), TOKENIZE),
    "Letters of one word": Case(400_000, lambda n: "abracadabra" * (n // 11), TOKENIZE),
    "Spaces": Case(400_000, lambda n: " " * n + "x", TOKENIZE),
    "Lines of requests": Case(400, lambda n: '{"prompt": "Hello"}\n' * n, GENERATE),
    "Messages": Case(900, chat, READ, outcome="context"),
    "Keys of JSON": Case(200_000, lambda n: json.dumps({"prompt": "a", "id": keys(n)}), READ),
    "Keys of YAML": Case(5000, lambda n: f"x-a: {keys(n)}", "weft info --config FILE"),
    "CUDA kernels": Case(2000, kernels, MIGRATE, "input.cu"),
    "Barriers in a kernel": Case(6000, one_kernel(BARRIER), MIGRATE, "input.cu"),
    "PTX statements": Case(15_000, one_kernel(PTX), MIGRATE, "input.cu"),
    "Branches around barriers": Case(5000, one_kernel(BRANCH), MIGRATE, "input.cu"),
}


def run_once(case: Case, file: Path, model: str) -> Cost:
    report = file.with_name("cost")
    program, *words = case.command.split()
    words = [{"FILE": str(file), "MODEL": model}.get(word, word) for word in words]
    # A child of Python would start with Python's peak.
    command = ["time", "-qo", str(report), "-f", "%U %S %M", str(WEFT.with_name(program))]
    done = subprocess.run([*command, *words], capture_output=True, text=True)
    if case.outcome not in done.stderr or (done.returncode and not case.outcome):
        sys.exit(f"{case.command} failed at size {file.parent.name}:\n{done.stderr[-2000:]}")
    user, system, kilobytes = map(float, report.read_text().split())
    return user + system, kilobytes / 1e3


def costs(case: Case, model: str) -> list[Cost]:
    """The least at each of three sizes. They take turns, so that a slow spell falls on all."""
    with tempfile.TemporaryDirectory() as folder:
        files = []
        for size in (1, case.size, 10 * case.size):
            Path(folder, str(size)).mkdir()
            files.append(Path(folder, str(size), case.file))
            files[-1].write_text(case.write(size))
        rounds = [[run_once(case, file, model) for file in files] for _ in range(ROUNDS)]
    by_size = zip(*rounds, strict=True)
    return [(min(run[0] for run in runs), min(run[1] for run in runs)) for runs in by_size]


def main() -> int:
    model = Model("135M", "BF16").published_folder()
    print("| Input | Size | Seconds | At ten times | Megabytes | At ten times |")
    print("|---" * 6 + "|")
    worst = 0.0
    for name in sys.argv[1:] or CASES:
        case = CASES[name]
        base, small, large = costs(case, model)
        cells = []
        for kind, least in enumerate((LEAST_SECONDS, LEAST_MEGABYTES)):
            one, ten = (max(run[kind] - base[kind], 0) for run in (small, large))
            worst = max(worst, ten / max(one, least))
            cells += [f"{one:.3g}", f"{ten:.3g}"]
        print(f"| {name} | {case.size:,} | {' | '.join(cells)} |", flush=True)
    return int(worst > MOST_GROWTH)


if __name__ == "__main__":
    sys.exit(main())
