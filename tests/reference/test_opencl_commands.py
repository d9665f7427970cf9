"""`weft` on the OpenCL module, on Intel's CPU device and on PoCL."""

import re
import shutil
from dataclasses import replace
from pathlib import Path

import pytest
from against_cpu import LIMIT, check_answer, teacher_forced_distance
from command_line import attempt, error_of, refusal, weft, weft_json
from gpus import OPENCL_GPUS, POCL, OpenClDevice

pytestmark = pytest.mark.skipif(not OPENCL_GPUS, reason="WEFT_TEST_GPUS leaves OpenCL out")

INTEL = OpenClDevice("opencl", 16)
AS_FOR_A_USER = [replace(device, optimised=True) for device in (INTEL, POCL)]
SHORT = ["--backend", "opencl", "--raw", "-p", "one two three", "-n", 3, "--temperature", 0]


@pytest.mark.thorough
@pytest.mark.parametrize("device", AS_FOR_A_USER, ids=str)
def test_smollm2_answers_and_its_logits_are_those_of_the_cpu(device, smollm2, record):
    distance = teacher_forced_distance(device, smollm2)
    assert record(f"KL from the CPU, SmolLM2-135M, {device}", distance) < LIMIT
    assert "recorded" in check_answer(device, smollm2)


@pytest.fixture
def both(tmp_path):
    """An environment with both drivers."""
    shutil.copytree(INTEL.environment["OCL_ICD_VENDORS"], tmp_path, dirs_exist_ok=True)
    shutil.copy(POCL.environment["OCL_ICD_VENDORS"], tmp_path)
    return {"OCL_ICD_VENDORS": str(tmp_path)}


def test_info_lists_each_device_with_its_path_and_auto_takes_none(both):
    out = weft("info", env=both).out
    assert re.search(r"^device +cpu ", out, re.MULTILINE)
    assert re.findall(
        r"^opencl +--device (\d): .*not a GPU.*\): OpenCL, (.*)", out, re.MULTILINE
    ) == [
        ("0", "integer dot products, sub-groups of 8"),
        ("1", "plain kernels"),
    ]


def test_a_device_can_be_picked(both):
    def info(*flags):
        return attempt("info", "--backend", *flags, env=both)

    assert re.search(r"^device +gpu .*dot products", info("opencl").out, re.MULTILINE)
    assert re.search(r"^device +gpu .*plain", info("opencl", "--device", 1).out, re.MULTILINE)
    assert "the last OpenCL device is 1" in error_of(info("opencl", "--device", 2))
    assert "only --backend opencl takes it" in error_of(info("cpu", "--device", 0))


def test_no_driver_is_an_error_that_says_what_to_install(tmp_path):
    none = {"OCL_ICD_VENDORS": str(tmp_path)}
    assert "intel-opencl-icd" in refusal("info", "--backend", "opencl", env=none)
    assert re.search(r"^opencl +no device", weft("info", env=none).out, re.MULTILINE)


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("WEFT_OPENCL_PATH", "dpas", "has no DPAS"),
        ("WEFT_OPENCL_PATH", "xmx", "must be dpas, emulated, dot or plain"),
        ("WEFT_WARP_SIZE", "32", "must be 8 or 16"),
        ("WEFT_OPENCL_HALF", "fp8", "must be f16 or bf16"),
    ],
)
def test_a_path_that_cannot_be_taken_is_refused(name, value, message):
    assert message in refusal("info", "--backend", "opencl", env=INTEL.environment | {name: value})


def test_programs_are_built_at_load_and_only_in_the_first_run(babbler, tmp_path):
    env = INTEL.environment | {"XDG_CACHE_HOME": str(tmp_path), "WEFT_LOG": "debug"}
    first, second = (weft("run", babbler, *SHORT, env=env) for _ in range(2))
    at_load, _, later = first.err.partition("prepared the kernels")
    assert "compiled attention.cl" in at_load and "compiled" not in later + second.err
    assert second.out == first.out
    assert len(list(Path(tmp_path, "weft/opencl").iterdir())) == at_load.count("compiled")


def test_a_failed_build_reaches_the_user_with_its_log(babbler):
    broken = INTEL.environment | {"WEFT_OPENCL_OPTIONS": "-Dget_local_id=nonesuch"}
    result = attempt("run", babbler, *SHORT, env=broken)
    assert result.status == 1
    assert re.search(r"could not build \w+\.cl.*error", result.err)


def test_the_cache_stays_within_the_largest_allocation(babbler):
    env = INTEL.environment | {"CL_CONFIG_CPU_FORCE_MAX_MEM_ALLOC_SIZE": "128MB"}
    assert re.search(
        r"^cache +12[78](\.\d+)? M", weft("info", babbler, *SHORT[:2], env=env).out, re.MULTILINE
    )
    weft("run", babbler, *SHORT, "--max-num-tokens", 64, env=env)


@pytest.mark.parametrize("backend", ["cpu", "opencl"])
def test_bench_times_attention_for_each_head_size(backend):
    flags = ["--attention", "--backend", backend, "-p", 8, "-r", 1]
    rates = weft_json("bench", *flags, env=INTEL.environment)["teraflops_by_head_size"]
    assert list(rates) == ["64", "80", "96", "128", "256", "512"]
    assert all(0 < rate < 1000 for rate in rates.values())
