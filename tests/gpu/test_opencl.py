"""The conformance suite on OpenCL's CPU devices."""

import os
import re
import subprocess

import pytest
from gpus import OPENCL_GPUS, POCL, OpenClDevice
from locations import BIN, TEST_ALL

pytestmark = pytest.mark.skipif(not OPENCL_GPUS, reason="WEFT_TEST_GPUS leaves OpenCL out")

INTEL = OpenClDevice("opencl", 8)
ALWAYS = {
    *(f"attend.{name}" for name in ["merge", "plain", "rotary_table", "store"]),
    *(f"experts.{name}" for name in ["choose", "gather", "mix"]),
    *(f"product.{name}" for name in ["plain", "plain_tiled", "prepare"]),
    *(f"recur.{name}" for name in ["convolve", "finish", "history", "rule"]),
    *["embed.rows", "rows.add", "rows.keep", "sample.choose", "sample.edit"],
}
ATTENTION = {"attend.decode", "attend.prefill"}
# They reach both kernels, both kinds of cache and every option, with few programs to compile.
SOME_ATTENTION = ["*RaggedBatch*", "*.APromptReadsMorePages*", "*.EachHeadsSink*", "*.EightBit*"]
LONG_SWEEPS = [
    "*.DecodeRowsAndDrafts*",
    "*.PromptsOfSeveralTiles*",
    "*.PromptsSkipTiles*",
    "*.AFewRowsDeepInTheirContext*",
    "*.AttentionIsRightForEveryHeadSize*",
    "*.ProductsAreRightAtBothEdges*",
]


def kernels_that_pass(device, case, patterns=("*",), without=(), **changes):
    patterns = [pattern + case for pattern in patterns]
    done = subprocess.run(
        [BIN / "opencl_test", f"--gtest_filter={':'.join(patterns)}-{':'.join(without)}"],
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        env=os.environ | device.environment | changes,
        timeout=3600,
    )
    assert done.returncode == 0, re.sub(r"\[ +(RUN|OK) +\].*\n", "", done.stdout)[-6000:]
    for pattern in patterns:
        assert re.search(r"OK \] " + pattern.replace("*", r"\S*") + " ", done.stdout), pattern
    return set("".join(re.findall("^kernels launched:(.*)$", done.stdout, re.MULTILINE)).split())


def test_the_matrix_step_the_choice_of_path_and_the_program_cache():
    kernels_that_pass(INTEL, "", ["OpenClMatrixStep.*", "OpenClTarget.*", "OpenClCompiler.*"])
    kernels_that_pass(POCL, "", ["OpenClCompiler.*"])


@pytest.mark.parametrize("lanes", [8, pytest.param(16, marks=pytest.mark.thorough)])
def test_the_suite_passes_with_emulated_dpas(lanes):
    ran = kernels_that_pass(INTEL, f"/emulated{lanes}", without=() if TEST_ALL else LONG_SWEEPS)
    assert ran == ALWAYS | ATTENTION | {"product.tiled"}


@pytest.mark.thorough
def test_the_whole_suite_passes_on_pocl_with_the_plain_path():
    assert kernels_that_pass(POCL, "/plain") == ALWAYS


@pytest.mark.parametrize("lanes", [8, 16])
def test_attention_passes_in_bf16(lanes):
    assert kernels_that_pass(INTEL, f"/emulated{lanes}_bf16", SOME_ATTENTION) >= ATTENTION


@pytest.mark.thorough
def test_the_path_for_gpus_without_dpas_passes():
    products = ["*.Project*", "*Activations*", "GpuConformance.*"]
    ran = kernels_that_pass(INTEL, "/dot8", products + SOME_ATTENTION)
    assert ran >= ATTENTION | {"product.dot", "product.dot_tiled", "product.tiled"}


def test_kernels_fit_the_smallest_work_groups_and_local_memory():
    limits = {
        "CL_CONFIG_CPU_FORCE_MAX_WORK_GROUP_SIZE": "64",
        "CL_CONFIG_CPU_FORCE_LOCAL_MEM_SIZE": "32KB",
    }
    patterns = [
        "*.AFewRowsDeepInTheirContext*",
        "*.ProductsAreRightWithManyTiles*",
        "*.AReplayedStep*",
    ]
    assert "attend.prefill" in kernels_that_pass(INTEL, "/emulated8", patterns, **limits)
