"""The PTX parser and its table of instructions, without Clang or a device."""

import ast
import os
import random
import re
import subprocess
from collections import defaultdict
from pathlib import Path

import pytest
from locations import BIN

PROGRAMS = Path(__file__).parent / "ptx"
PAGE = Path(__file__).parents[2] / "docs" / "ptx.md"
GENERATED = "<!-- The rest is generated from port/ptx/table.cpp. -->\n"
STRING = r'"(?:[^"\\]|\\.)*"'


def probe(command, lines=()):
    text = "".join(line + "\n" for line in lines)
    done = subprocess.run(
        [BIN / "ptx_probe", command], input=text, capture_output=True, encoding="latin-1", check=True
    )
    return [line.split("\t") for line in done.stdout.split("\n")[:-1]]


def table(kind):
    return [fields[1:] for fields in probe("table") if fields[0] == kind]


def statements_in(source):
    """Each asm statement of preprocessed CUDA, as a line for the probe."""
    for start in re.finditer(rf"\basm(?: volatile)?\s*\(((?:\s*{STRING})+)", source):
        text = ast.literal_eval(f"({start[1]})").replace("\n", "\\n").replace("\t", " ")
        rest = source[start.end() : source.index(";", start.end())]
        constraints = re.findall(r'((?:"[^"]*"\s*)+)\(', rest)
        yield " ".join(re.sub(r'["\s]', "", one) for one in constraints) + "\t" + text


@pytest.fixture(scope="module")
def statements(tmp_path_factory):
    """Those of the self-checking programs, as test_ptx.py runs them."""
    folder = tmp_path_factory.mktemp("headers")
    (folder / "cuda_runtime.h").touch()
    sources = sorted(set(PROGRAMS.glob("*.cu")) - {PROGRAMS / "partial_barrier.cu"})
    command = ["c++", "-E", "-P", "-xc++", "-DSAMPLED", f"-I{folder}", *sources]
    source = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    return sorted(set(statements_in(source)))


@pytest.fixture(scope="module")
def tested_modifiers(statements):
    """By the number of their row."""
    found = defaultdict(set)
    for outcome, *forms in probe("lower", statements):
        for form in forms if outcome == "ok" else []:
            row, *modifiers = form.split()
            found[int(row)].update(modifiers)
    return found


def test_each_row_has_a_self_checking_test(tested_modifiers):
    assert [row for number, row in enumerate(table("row")) if number not in tested_modifiers] == []


def test_each_modifier_of_each_instruction_has_a_self_checking_test(tested_modifiers):
    untested = defaultdict(set)
    rows = table("row")
    for name, modifiers, *_ in rows:
        untested[name].update(re.findall(r"[\w:]+", modifiers))
    for number, modifiers in tested_modifiers.items():
        untested[rows[number][0]] -= modifiers
    assert {name: sorted(words) for name, words in untested.items() if words} == {}


def test_each_special_register_has_a_self_checking_test(statements):
    words = set(re.findall(r"%?\w+", " ".join(statements)))
    assert [name for name, _ in table("register") if name not in words] == []
