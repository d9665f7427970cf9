"""Choosing a back end, and whole commands on the emulated GPU."""

import json
import re
import shutil
import subprocess

import pytest
from command_line import Result, attempt, environment, error_of, refusal, weft, weft_json
from locations import BIN

EMULATED = ["--backend", "emulated", "--dtype", "float32", "--max-num-tokens", 64]
QUESTION = ["--raw", "-p", "one two one two one", "-n", 6, "--temperature", 0, "--logprobs", 0]


@pytest.fixture
def installed(tmp_path):
    """Runs a copy of the program, in a tree that has no modules yet."""
    for folder in ("bin", "lib", "elsewhere"):
        (tmp_path / folder).mkdir()
    shutil.copy(BIN / "weft", tmp_path / "bin")

    def info(backend):
        done = subprocess.run(
            ["../bin/weft", "info", "--backend", backend],
            cwd=tmp_path / "elsewhere",
            env=environment(LD_LIBRARY_PATH="."),
            capture_output=True,
            text=True,
        )
        return Result(done.returncode, done.stdout, done.stderr)

    return info


def test_auto_never_takes_the_emulator_and_says_nothing_without_a_gpu():
    result = weft("info", env={"CUDA_VISIBLE_DEVICES": ""})
    assert result.err == ""
    assert re.search(r"^device +cpu ", result.out, re.MULTILINE)
    assert re.findall(r"^module +(\w+): ", result.out, re.MULTILINE) == [
        "cuda",
        "hip",
        "sycl",
        "opencl",
    ]


@pytest.mark.parametrize("name", ["cuda", "hip", "sycl", "opencl"])
def test_an_absent_module_is_named_with_where_it_was_looked_for(name, installed, tmp_path):
    message = error_of(installed(name))
    assert f"this build has no {name} back end: libweft-{name}.so is not in {tmp_path}" in message


@pytest.mark.parametrize(("folder", "found"), [("bin", True), ("lib", True), ("elsewhere", False)])
def test_a_module_is_found_by_the_program_and_never_in_the_working_folder(
    folder, found, installed, tmp_path
):
    shutil.copy(BIN.parent / "lib" / "libweft-emulated.so", tmp_path / folder)
    assert (installed("emulated").status == 0) == found


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ('const char* weft_module_version(void) { return "0.0.9"; }', "is from Weft 0.0.9"),
        ("int other;", "lacks weft_module_version"),
    ],
)
def test_a_module_from_elsewhere_is_refused(source, message, installed, tmp_path):
    command = ["cc", "-shared", "-fPIC", "-xc", "-", "-o", tmp_path / "lib" / "libweft-cuda.so"]
    subprocess.run(command, input=source, text=True, check=True)
    assert message in error_of(installed("cuda"))


def test_layers_on_a_gpu_need_one():
    assert "gpu_layers asks for a GPU" in refusal("info", "--backend", "cpu", "--gpu-layers", 1)


def test_more_than_the_gpu_holds_is_refused_before_loading(babbler):
    sizes = ["--max-num-tokens", 65536, "--max-batch-size", 65536]
    result = attempt("info", babbler, "--backend", "emulated", *sizes)
    assert result.status == 1
    assert re.search(r"not enough memory on the GPU: .* is free; lower", result.err)


def test_info_shows_where_the_weights_go_and_the_graphs(babbler):
    whole = weft("info", babbler, *EMULATED, "--max-batch-size", 2).out
    assert re.search(r"^graphs +10, for batches of up to 2 and up to 15 drafts$", whole, re.M)
    assert "on the CPU" not in whole
    split = weft("info", babbler, *EMULATED, "--gpu-layers", 1).out
    assert re.search(r"^on the CPU .*: the embedding, \d of \d layers$", split, re.M)
    assert re.search(r"^graphs +none$", split, re.M)


@pytest.mark.parametrize("flags", [[], ["--gpu-layers", 1], ["--gpu-layers", 0]], ids=str)
def test_the_emulated_gpu_answers_as_the_cpu_does_whole_or_split(flags, babbler):
    expected = weft_json("run", babbler, *QUESTION, "--backend", "cpu", "--dtype", "float32")
    result = weft(
        "run", babbler, *QUESTION, *EMULATED, "--speculate", "off", *flags, "--json",
        env={"WEFT_LOG": "debug"},
    )  # fmt: skip
    actual = json.loads(result.out)
    assert actual["text"] == expected["text"]
    assert logprobs(actual) == pytest.approx(logprobs(expected), abs=1e-3)
    steps = 0 if flags else 5
    assert f"{steps} were replayed, with 0 rows of padding, and {steps} were planned" in result.err


def logprobs(reply):
    return [token["logprob"] for token in reply["logprobs"]]


def test_a_gpu_refuses_the_cpu_s_profile_and_names_its_own(babbler):
    sizes = ["--prompt", 0, "--generate", 1, "--repetitions", 1]
    assert "WEFT_GPU_PROFILE=1" in refusal("bench", babbler, *EMULATED, *sizes, "--profile")


def test_bench_replays_graphs(babbler):
    sizes = ["--prompt", 0, "--generate", 3, "--streams", 3, "--repetitions", 1]
    assert weft_json("bench", babbler, *EMULATED, *sizes)["graph_steps"] >= 3
