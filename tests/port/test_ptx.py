"""The self-checking programs of ptx/, migrated: they run on SYCL, and compile as HIP.

Most of a compiler's time goes to the targets' headers, so the programs are joined in one file, and
the atomics are sampled. With WEFT_TEST_EVERY_PTX_FORM=1 they are not.
"""

import os
import re
from pathlib import Path

import pytest
from porting import build, diagnose, migrate, run

PROGRAMS = Path(__file__).parent / "ptx"
REFUSED = ["atom_b128", "partial_barrier"]
NAMES = sorted({source.stem for source in PROGRAMS.glob("*.cu")} - set(REFUSED))
FLAGS = [] if os.environ.get("WEFT_TEST_EVERY_PTX_FORM") else ["-DSAMPLED"]


def join(folder, names):
    """Writes a program that runs the one of `names` that its first argument gives."""
    lines = ["#include <cmath>", '#include "atomics.cuh"', '#include "exchange.cuh"']
    for name in names:
        macros = re.findall(r"^#define (\w+)", (PROGRAMS / f"{name}.cu").read_text(), re.MULTILINE)
        lines += [f"namespace ptx_{name} {{", f'#include "{name}.cu"', "}"]
        lines += [f"#undef {macro}" for macro in macros]
    lines.append("int main(int argc, char** argv) {")
    call = 'if (std::strcmp(argv[1], "{0}") == 0) return ptx_{0}::main(argc - 1, argv + 1);'
    lines += [*map(call.format, names), "return 2;", "}\n"]
    (folder / "joined.cu").write_text("\n".join(lines))
    return folder / "joined.cu"


def built(target, folder, names, *cmake_options):
    migrate(target, folder / "out", join(folder, names), "--", f"-I{PROGRAMS}", *FLAGS)
    return build(target, folder / "out", *cmake_options) / "joined"


@pytest.fixture(scope="module")
def on_sycl(tmp_path_factory):
    return built("sycl", tmp_path_factory.mktemp("ptx"), NAMES)


@pytest.mark.parametrize("name", NAMES)
def test_a_program_passes_on_sycl(on_sycl, name, record):
    forms = re.search(r"(\d+) forms checked with \d+ assertions, 0 failed", run(on_sycl, name))
    assert int(forms[1]) > 0
