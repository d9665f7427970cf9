"""What can be seen of `make gpu-check` and its benchmark without a GPU."""

import json
import subprocess

import pytest
from locations import BIN, ROOT

HERE = ROOT / "tests" / "gpu"


def run(*command, **options):
    return subprocess.run(command, capture_output=True, text=True, timeout=600, **options)


@pytest.fixture(scope="module")
def benchmark_lines(tmp_path_factory):
    results = tmp_path_factory.mktemp("bench") / "bench.json"
    flags = ["--backend", "emulated", "--tiny", "--steps", "1", "--json", results]
    done = run(BIN / "gpu_bench", *flags)
    assert done.returncode == 0, done.stderr
    return json.loads(results.read_text())["lines"]


def test_every_table_runs_and_graphs_choose_the_tokens_of_eager_launches(benchmark_lines):
    tables = {"decode", "prefill", "decode-attention", "prefill-attention", "products", "experts"}
    assert {line["table"] for line in benchmark_lines} == tables
    assert all(line["same_tokens"] for line in benchmark_lines if line["table"] == "decode")


def test_a_decode_step_counts_each_matrix_once_and_the_k_and_v_that_it_reads(benchmark_lines):
    (line,) = (x for x in benchmark_lines if x["label"] == "tiny BF16 batch 3 context 30")
    weights = 2 * 256 * (256 + 128 + 128 + 256 + 3 * 256) + 256 * 256
    cached = 3 * 33 * 2 * (128 + 128)  # The timed step is the third.
    assert line["bytes"] == 2 * (weights + cached)


def test_a_wrong_option_is_named():
    done = run(BIN / "gpu_bench", "--formats", "Q9")
    assert done.returncode == 1 and "--formats has 'Q9', but takes only: F32," in done.stderr


@pytest.mark.parametrize("name", ["graph_tests.txt", "sanitized_tests.txt"])
def test_each_pattern_still_names_a_test(name):
    for pattern in (HERE / name).read_text().splitlines():
        if not pattern.startswith("#"):
            done = run(BIN / "gpu_emulated_test", "--gtest_list_tests", f"--gtest_filter={pattern}")
            assert "GetParam" in done.stdout, pattern


def test_targets_are_judged_from_the_right_columns():
    table = """\
decode  llama-3.1-8b BF16 batch 1 context 512  5500.0  90%  181.8  2740  81.8%  2.7  1.10x eager
decode  llama-3.1-8b BF16 batch 128 context 512  9000.0  1%  14222.2  2600  77.6%  217.0
decode-attention  32/8 heads of 128 f16 batch 64 of 8192  800.0  90%  2684  80.1%  10.7
prefill-attention 32/8 heads of 128 f16 batch 1 of 4096  340.0  1%  49  1.5%  404.3
"""
    lines = run("awk", "-f", HERE / "targets.awk", input=table).stdout.splitlines()[2:]
    assert [(line.split()[0], line.split(": ")[1]) for line in lines] == [
        ("met", "81.8%, against 80%"),
        ("MISSED", "80.1%, against 85%"),
        ("met", "404.3 TFLOP/s, against 400 TFLOP/s"),
    ]


def test_a_library_is_packed_or_named_as_missing(tmp_path, monkeypatch):
    library, program = tmp_path / "libelsewhere.so", tmp_path / "program"
    run("cc", "-shared", "-xc", "-", "-o", library, input="int answer;", check=True)
    source = "extern int answer; int main() { return answer; }"
    run("cc", "-xc", "-", f"-L{tmp_path}", "-lelsewhere", "-o", program, input=source, check=True)
    script = ROOT / "scripts" / "libraries_to_pack.sh"
    done = run(script, program)
    assert done.returncode == 1 and "cannot pack libelsewhere.so" in done.stderr
    monkeypatch.setenv("LD_LIBRARY_PATH", str(tmp_path))
    assert run(script, program).stdout == f"{library}\n"
