"""Random control flow around barriers. After migration each thread must do what it did before, and
all must come to the same barriers."""

import itertools
import os
import random
import subprocess
from pathlib import Path

from porting import diagnose, migrate, run

MODEL = Path(__file__).parent / "rules" / "model"
SEED = int(os.environ.get("WEFT_TEST_SEED", "1"))
KERNELS = 200
WORD = "out[threadIdx.x]"


class Writer:
    """Writes a kernel and its helpers. Each statement leaves its trace in the thread's word."""

    def __init__(self, name, seed):
        self.name = name
        self.random = random.Random(seed)
        self.numbers = itertools.count(1)
        self.helpers = []

    def value(self, names):
        return self.random.choice([*names, "n", "2", "threadIdx.x", f"{WORD} % 4"])

    def condition(self, names):
        return f"{self.value(names)} {self.random.choice(['<', '==', '>='])} {self.value(names)}"

    def body(self, names, depth, jumps):
        names = list(names)
        lines = [self.statement(names, depth, jumps) for _ in range(self.random.randint(1, 3))]
        if self.random.random() < 0.15:
            lines.append(self.random.choice(jumps))
        if len(lines) == 1 and lines[0].endswith(";") and "int " not in lines[0]:
            return lines[0]
        return "{\n" + "\n".join(lines) + "\n}"

    def loop(self, names, depth, jumps):
        i, bound = f"i{next(self.numbers)}", self.value(names)
        body = self.body([*names, i], depth, [jumps[0], "break;", "continue;"])
        return self.random.choice(
            [
                f"for (int {i} = 0; {i} < {bound}; ++{i}) {body}",
                f"for (int {i} = {bound}; {i} < 4; {i} += 2) {body}",
                f"int {i} = 0;\nwhile ({i}++ < {bound}) {body}",
                f"int {i} = 0;\ndo {body} while (++{i} < {bound});",
            ]
        )

    def call(self, names, depth):
        name = f"{self.name}_{next(self.numbers)}"
        result = self.random.choice(["void", "int"])
        end = "return;" if result == "void" else f"return {WORD} % 3;"
        body = self.body([], depth, [end])
        self.helpers.append(
            f"__device__ {result} {name}(unsigned* out, int n) {{\n{body}\n{end}\n}}"
        )
        call = f"{name}(out, {self.value(names)})"
        return f"{call};" if result == "void" else f"{WORD} += {call};"

    def statement(self, names, depth, jumps):
        kinds = ["work", "work", "wait", "wait", "declare", "leave"]
        match self.random.choice(kinds + ["if", "else", "loop", "loop", "call"] * (depth > 0)):
            case "work":
                return f"{WORD} = {WORD} * 31 + {self.value(names)} + {next(self.numbers)};"
            case "wait":
                return "__syncthreads();"
            case "declare":
                value = self.value(names)
                names.append(f"v{next(self.numbers)}")
                return f"int {names[-1]} = {value};"
            case "leave":
                return f"if ({self.condition(names)}) {self.random.choice(jumps)}"
            case "if":
                return f"if ({self.condition(names)}) {self.body(names, depth - 1, jumps)}"
            case "else":
                arms = [self.body(names, depth - 1, jumps) for _ in range(2)]
                return f"if ({self.condition(names)}) {arms[0]} else {arms[1]}"
            case "loop":
                return self.loop(names, depth - 1, jumps)
            case "call":
                return self.call(names, depth - 1)

    def kernel(self):
        names = []
        body = "\n".join(self.statement(names, 2, ["return;"]) for _ in range(4))
        kernel = f"__global__ void {self.name}(unsigned* out, int n) {{\n{body}\n{WORD} += 1;\n}}\n"
        return "\n".join([*self.helpers, kernel])


def without_refused(source, kernels):
    """The warning about a skipped barrier is about shared data, and these kernels have none."""
    source.write_text("".join(kernels.values()))
    owners = [name for name, text in kernels.items() for _ in text.splitlines()]
    refused = set()
    for one in diagnose("sycl", source):
        assert one["kind"] == "divergent-barrier", one
        if one["severity"] == "error" or "skip the barrier" not in one["message"]:
            refused.add(owners[one["line"] - 1])
    return {name: text for name, text in kernels.items() if name not in refused}


def words_left_by(source, names, *flags):
    launches = "".join(f'model::launch("{name}", {name});' for name in names)
    main = source.with_name("main.cpp")
    main.write_text(f'#include <weft_port/cuda.h>\n#include "{source}"\nint main() {{{launches}}}')
    program = source.with_name("model")
    subprocess.run(["c++", "-std=c++20", f"-I{MODEL}", *flags, main, "-o", program], check=True)
    return run(program).splitlines()


def test_rewritten_kernels_compute_the_same_and_meet_at_each_barrier(tmp_path):
    kernels = {f"k{i}": Writer(f"k{i}", SEED * KERNELS + i).kernel() for i in range(KERNELS)}
    source = tmp_path / "k.cu"
    kernels = without_refused(source, kernels)
    source.write_text("".join(kernels.values()))
    migrate("sycl", tmp_path / "out", source)
    result = tmp_path / "out/k.sycl.cpp"
    assert result.read_text().count("// Threads that leave") > KERNELS / 3
    assert words_left_by(result, kernels, "-DSTRICT") == words_left_by(source, kernels)
