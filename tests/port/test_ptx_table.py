"""The PTX parser and its table of instructions, without Clang or a device."""

import itertools
import os
import random
import re
import subprocess
from collections import defaultdict
from pathlib import Path

import pytest
from locations import BIN
from ptx_statements import checked_statements

PAGE = Path(__file__).parents[2] / "docs" / "ptx.md"
GENERATED = "<!-- The rest is generated from port/ptx/table.cpp. -->\n"


def probe(command, lines=()):
    text = "".join(line + "\n" for line in lines)
    done = subprocess.run(
        [BIN / "ptx_probe", command],
        input=text,
        capture_output=True,
        encoding="latin-1",
        check=True,
    )
    return [line.split("\t") for line in done.stdout.split("\n")[:-1]]


def table(kind):
    return [fields[1:] for fields in probe("table") if fields[0] == kind]


@pytest.fixture(scope="module")
def statements(tmp_path_factory):
    return checked_statements(tmp_path_factory.mktemp("headers"))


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


def test_every_legal_red_and_atom_is_accepted():
    """From the specification's grammar, with the defaults left out too."""
    scalars = (
        "{and,or,xor}.{b32,b64} add.{u32,s32,u64,f32,f64} add.noftz.{f16,f16x2,bf16,bf16x2} "
        "{min,max}.{u32,s32,u64,s64} {inc,dec}.u32"
    )
    vectors = (
        "add.{v2,v4}.f32 {add,min,max}.noftz.{v2,v4,v8}.{f16,bf16} "
        "{add,min,max}.noftz.{v2,v4}.{f16x2,bf16x2}"
    )
    scope = "{,.cta,.cluster,.gpu,.sys}"
    anywhere = "{,.global,.shared,.shared::cta,.shared::cluster}"
    heads = {"red": "{,.relaxed,.release}", "atom": "{,.relaxed,.acquire,.release,.acq_rel}"}
    lines = []
    for opcode, orders in heads.items():
        more = " exch.{b32,b64} cas.{b16,b32,b64}" if opcode == "atom" else ""
        for spaces, tails in [(anywhere, scalars + more), ("{,.global}", vectors)]:
            for tail in tails.split():
                lines += map(atomic_statement, expand(f"{opcode}{orders}{scope}{spaces}.{tail}"))
    assert len(lines) == 15 * (5 * 25 + 2 * 32) + 25 * (5 * 30 + 2 * 32)
    assert {outcome for outcome, *_ in probe("lower", lines)} == {"ok"}


def expand(pattern):
    choices = [part.split(",") for part in re.split(r"[{}]", pattern)]
    return ["".join(parts) for parts in itertools.product(*choices)]


def atomic_statement(form):
    letter = "l" if form.endswith("64") else "h" if form.endswith("16") else "r"
    length = re.search(r"\.v(\d)", form)
    value = "{" + ", ".join(["%0"] * int(length[1])) + "}" if length else "%0"
    operands = [value] * form.startswith("atom") + ["[%1]"] + [value] * (1 + ("cas" in form))
    return f"+{letter} l\t{form} {', '.join(operands)};"


def test_no_modifier_is_dropped(statements):
    """A modifier that is added to an instruction is an error, or else part of its form."""
    words = sorted({word for row in table("row") for word in re.findall(r"[\w:]+", row[1])})
    lone = [line for line in statements if re.search(r"\t[\w.:]+ [^;]*;$", line)]
    chance = random.Random(1)
    cases = [(line, word) for line in lone for word in ["unheard", *chance.sample(words, 5)]]
    changed = [re.sub(r"\t[\w.:]+", rf"\g<0>.{word}", line) for line, word in cases]
    accepted = 0
    for line, (_, word), (outcome, *rest) in zip(
        changed, cases, probe("lower", changed), strict=True
    ):
        if outcome == "ok":
            accepted += 1
            assert word in rest[0].split()[1:] and word != "unheard", line
        else:
            assert word in rest[1], line
    assert 0 < accepted < len(cases) / 10


@pytest.mark.parametrize(
    ("line", "complaint"),
    [
        ("=r r\tadd.u32 %0, %1;", "takes 3 operands, not 2"),
        ("=r\tadd.rn.rz.f32 %0, %0, %0;", "has some that conflict"),
        ("r l\tred.acquire.add.u32 [%1], %0;", "the modifier '.acquire'"),
        ("=r\tmov.u32 5, %0;", "needs a register"),
        ("=r\tmov.u32 %0, 1 / 0;", "divides by zero"),
        ("=r\tmov.u32 %0, 99999999999999999999;", "is not a PTX number"),
        ("=r\tmov.u32 %0, " + "(" * 100_000 + ";", "over 200 terms"),
        ("=r\tmov.u32 %0, %%pm0;", "'%pm0', which is no declared or supported register"),
        ("=r\tld.v2.u32 {%0}, [0];", "a vector of 2"),
        ("r l\tcp.async.cg.shared.global [%0], [%1], 8;", "cannot copy 8 bytes"),
        ("=m\tmov.u32 %0, 1;", 'constraint "=m"'),
        ("\t.shared .b32 cell;", "directive '.shared.b32'"),
        ("\t}", "closes no PTX scope"),
        ("\t/* open", "comment has no end"),
        ("\tagain: again: trap;", "is repeated"),
    ],
    ids=lambda text: text[:40],
)
def test_a_malformed_statement_is_told_its_fault(line, complaint):
    [(outcome, _, message, remedy)] = probe("lower", [line])
    assert outcome == "error" and complaint in message and remedy


def mutate(line, donor, chance):
    pieces, spare = (re.findall(r"\w+|.", one.split("\t")[1]) for one in (line, donor))
    for _ in range(chance.randint(1, 3)):
        at = chance.randrange(len(pieces) + 1)
        start = chance.randrange(len(spare) + 1)
        odd = [*'{}[]()<>,;:@!|%.-_$"\0', "%=", "::", "0x", "1e", "4294967296", ".reg", " "]
        new = chance.choice([[], [chance.choice(odd)], spare[start : start + chance.randint(1, 6)]])
        pieces[at : at + chance.choice([0, 1, 1, 2, 6])] = new
    return chance.choice([line, line, line, donor]).split("\t")[0] + "\t" + "".join(pieces)


def test_mutated_ptx_gets_code_or_a_diagnostic_and_never_a_crash(statements):
    chance = random.Random(2)
    by_opcodes = defaultdict(list)
    for line in statements:
        by_opcodes[tuple(re.findall(r"[\t; {]([a-z]\w*)[.:]", line))].append(line)
    kinds = list(by_opcodes.values())
    lines = [
        mutate(chance.choice(chance.choice(kinds)), chance.choice(chance.choice(kinds)), chance)
        for _ in range(int(os.environ.get("WEFT_TEST_PTX_MUTATIONS", 50_000)))
    ]
    outcomes = probe("lower", lines)
    for line, (outcome, *rest) in zip(lines, outcomes, strict=True):
        if outcome != "ok":
            offset, message, remedy = rest
            assert outcome == "error" and int(offset) <= len(line) and message and remedy, line
    assert {outcome for outcome, *_ in outcomes} == {"ok", "error"}


def coverage_tables():
    def code(text):
        return f"`{text.replace('|', '/')}`" if text else ""

    def markdown(title, header, rows):
        lines = [header, ["---"] * len(header), *rows]
        return f"\n## {title}\n\n" + "".join("| " + " | ".join(line) + " |\n" for line in lines)

    def merged(rows):
        """Rows that differ only in their first field share a line."""
        names = defaultdict(list)
        for name, *rest in rows:
            names[tuple(rest)].append(code(name))
        return [[", ".join(group), *rest] for rest, group in names.items()]

    rows = [
        [name, code(words), code(operands), note] for name, words, operands, note in table("row")
    ]
    return (
        markdown(
            f"The {len(opcodes())} opcodes",
            ["Instruction", "Modifiers", "Operands", "Warning"],
            merged(rows),
        )
        + markdown("Special registers", ["Register", "Warning"], merged(table("register")))
        + markdown("Not migrated", ["Instruction", "Reason", "Remedy"], merged(table("refusal")))
    )


def opcodes():
    return {name.split(".")[0] for name, *_ in table("row")}


def test_at_least_100_opcodes_are_covered():
    assert len(opcodes()) >= 100


def test_the_coverage_page_is_current():
    current = PAGE.read_text().split(GENERATED)[0] + GENERATED + coverage_tables()
    if os.environ.get("WEFT_TEST_REWRITE_PTX_PAGE"):
        PAGE.write_text(current)
    assert PAGE.read_text() == current, "run this test with WEFT_TEST_REWRITE_PTX_PAGE=1"
