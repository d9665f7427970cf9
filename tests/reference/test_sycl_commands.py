"""`weft` on the SYCL module, on SYCL's CPU device, against the CPU back end."""

import re

import pytest
from against_cpu import LIMIT, check_answer, teacher_forced_distance
from command_line import attempt, error_of, refusal, weft
from gpus import SYCL, SYCL_GPUS

pytestmark = pytest.mark.skipif(not SYCL_GPUS, reason="WEFT_TEST_GPUS leaves SYCL out")


@pytest.mark.thorough
@pytest.mark.parametrize("split", [{}, {"gpu_layers": 10}], ids=["whole", "split"])
def test_teacher_forced_logits_of_smollm2_are_those_of_the_cpu(split, smollm2, record):
    distance = teacher_forced_distance(SYCL, smollm2, **split)
    assert record(f"KL from the CPU, SmolLM2-135M, {SYCL}", distance) < LIMIT


@pytest.mark.thorough
@pytest.mark.parametrize("split", [[], ["--gpu-layers", 10]], ids=["whole", "split"])
def test_smollm2_answers(split, smollm2):
    assert ("; and cpu" in check_answer(SYCL, smollm2, *split)) == bool(split)


def test_a_tiny_model_answers_as_on_the_cpu(babbler):
    flags = ["--raw", "-p", "one two three", "-n", 3, "--temperature", 0, "--speculate", "off"]
    flags += ["--max-num-tokens", 32]
    result = weft("run", babbler, "--backend", "sycl", *flags, env=SYCL.environment)
    SYCL.assert_ran(result.err)
    assert result.out == weft("run", babbler, "--backend", "cpu", *flags).out


def test_auto_never_takes_the_cpu_device():
    assert re.search(r"^device +gpu ", info("sycl").out, re.MULTILINE)
    assert re.search(r"^device +cpu ", info("auto").out, re.MULTILINE)


def info(backend, *flags, **changes):
    return attempt("info", "--backend", backend, *flags, env=SYCL.environment | changes)


@pytest.mark.parametrize("lanes", [16, 32, 64])
def test_a_width_can_be_forced(lanes):
    assert f"no matrix units, warps of {lanes}" in info("sycl", WEFT_WARP_SIZE=str(lanes)).out


def test_tensor_core_kernels_can_be_forced_but_only_at_32_lanes():
    forced = {"WEFT_GPU_MATRIX_UNITS": "warp"}
    assert "warp matrix units, warps of 32" in info("sycl", **forced).out
    assert "no matrix units, warps of 64" in info("sycl", WEFT_WARP_SIZE="64", **forced).out


def test_a_width_without_kernels_is_refused():
    assert "WEFT_WARP_SIZE is '8'" in error_of(info("sycl", WEFT_WARP_SIZE="8"))


def test_no_device_is_an_error_that_says_what_to_install():
    message = error_of(info("sycl", ONEAPI_DEVICE_SELECTOR="opencl:7"))
    assert "no usable GPU: SYCL finds no device" in message


def test_more_than_the_device_holds_is_refused_before_loading(smollm2):
    small = SYCL.environment | {"CL_CONFIG_CPU_FORCE_GLOBAL_MEM_SIZE": "128MB"}
    flags = ["--backend", "sycl", "--gpu-layers", 30, "-p", "Hello"]
    message = refusal("run", smollm2, *flags, env=small)
    assert re.search("not enough memory on the GPU: .* is free", message)
