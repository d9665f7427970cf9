"""The asm statements of the self-checking PTX programs, as lines for ptx_probe."""

import ast
import re
import subprocess

from locations import ROOT

PROGRAMS = ROOT / "tests/port/ptx"
STRING = r'"(?:[^"\\]|\\.)*"'


def statements_in(source):
    """The source must be preprocessed."""
    for start in re.finditer(rf"\b(?:asm|__asm__)(?: \w+)?\s*\(((?:\s*{STRING})+)", source):
        text = ast.literal_eval(f"({start[1]})").replace("\n", "\\n").replace("\t", " ")
        rest = source[start.end() : source.index(";", start.end())]
        constraints = re.findall(r'((?:"[^"]*"\s*)+)\(', rest)
        yield " ".join(re.sub(r'["\s]', "", one) for one in constraints) + "\t" + text


def checked_statements(scratch):
    """Those that test_ptx.py runs."""
    (scratch / "cuda_runtime.h").touch()
    sources = sorted(set(PROGRAMS.glob("*.cu")) - {PROGRAMS / "partial_barrier.cu"})
    command = ["c++", "-E", "-P", "-xc++", "-DSAMPLED", f"-I{scratch}", *sources]
    source = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    return sorted(set(statements_in(source)))
