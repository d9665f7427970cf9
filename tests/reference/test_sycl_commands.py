"""`weft` on the SYCL module, on SYCL's CPU device, against the CPU back end."""

import json
import re

import pytest
from command_line import attempt, error_of, refusal, weft
from gpus import SYCL, SYCL_GPUS, kl_over_likeliest
from locations import ROOT
from logits import mean_kl, weft_logits
from tokenizers import Tokenizer

pytestmark = pytest.mark.skipif(not SYCL_GPUS, reason="WEFT_TEST_GPUS leaves SYCL out")

LIMIT = 1e-3  # Of the KL divergence from the CPU back end.
QUESTION = "What is the capital of France?"


def encode(model, text):
    return Tokenizer.from_file(str(model / "tokenizer.json")).encode(text).ids


@pytest.mark.parametrize("split", [{}, {"gpu_layers": 10}], ids=["whole", "split"])
def test_teacher_forced_logits_of_smollm2_are_those_of_the_cpu(split, smollm2, record):
    tokens = encode(smollm2, (ROOT / "LICENSE").read_text())[:43]
    distance = mean_kl(weft_logits(smollm2, tokens), SYCL.logits(smollm2, tokens, **split))
    assert record(f"KL from the CPU, SmolLM2-135M, {SYCL}", distance) < LIMIT


@pytest.mark.parametrize("split", [[], ["--gpu-layers", 10]], ids=["whole", "split"])
def test_smollm2_answers(split, smollm2):
    flags = ["--backend", "sycl", *split, "--system", "Answer briefly.", "--temperature", 0]
    flags += ["-n", 12, "--logprobs", 100, "--json"]
    result = weft("run", smollm2, "-p", QUESTION, *flags, env=SYCL.environment)
    SYCL.assert_ran(result.err)
    assert ("; and cpu" in result.err) == bool(split)

    reply = json.loads(result.out)
    assert "Paris" in reply["text"]
    turns = f"system\nAnswer briefly.<|im_end|>\n<|im_start|>user\n{QUESTION}<|im_end|>\n"
    prompt = encode(smollm2, f"<|im_start|>{turns}<|im_start|>assistant\n")
    assert len(prompt) == reply["prompt_tokens"]
    likeliest = [[(x["token"], x["logprob"]) for x in one["top"]] for one in reply["logprobs"]]
    expected = weft_logits(smollm2, prompt + reply["tokens"][:-1])[len(prompt) - 1 :]
    assert kl_over_likeliest(expected, likeliest) < LIMIT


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
    message = refusal("info", smollm2, "--backend", "sycl", "--gpu-layers", 30, env=small)
    assert re.search("not enough memory on the GPU: .* is free", message)
