"""The conformance suite on the SYCL module, on SYCL's CPU device."""

import os
import re
import subprocess

import pytest
from gpus import SYCL_CPU, need_module
from locations import BIN, ROOT
from porting import SYCL_UNOPTIMISED

HOPPER = {"attend.warpgroup", "product.warpgroup"}
TENSOR_CORES = {"attend.decode", "attend.prefill"} | {
    f"product.{name}" for name in ("single", "few", "tiled", "join")
}

# Between them they launch every plain kernel, and reach each place where lanes work together.
FEWER_SHAPES = [
    "HeadsAreNormalisedAndRotatedInWholeOrInPart",
    "PromptsOfSeveralTilesShareAStepWithDecodeRows",
    "DecodeRowsAndDraftsAreSplitAndMerged",
    "ADecodeBatchMayHaveMoreSequencesThanAWarpHasLanes",
    "EightBitScalesBelongToOneTokenAndOneHead",
    "ProductsAreRightAtBothEdgesOfEachTileOfTokens",
    "AMixtureIsRightWithMoreExpertsThanAWarpHasLanes",
    "EmbedGivesEachTokensRowForEveryType",
    "TheGatedDeltaRuleIsRightForEveryShapeAndOrderOfHeads",
    "AddIsRightWith*",
    "KeepOutputRowsMovesThemToTheFrontInOrder",
    "SampleAgreesWithSortingTheVocabulary",
    "EditsAndTheMaskReachEveryPartOfALargeVocabulary",
    "LogProbabilitiesAreTheModelsOwnWithTheLikeliestFirst",
    "AReplayedStep*",
]


def run_suite(patterns, program="gpu_sycl_test"):
    need_module("sycl")
    return subprocess.run(
        [BIN / program, "--gtest_filter=" + ":".join(patterns)],
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        env=os.environ | SYCL_CPU | SYCL_UNOPTIMISED,
        timeout=3600,
    )


def kernels_that_pass(*patterns):
    done = run_suite(patterns)
    assert done.returncode == 0, re.sub(r"\[ +(RUN|OK) +\].*\n", "", done.stdout)[-6000:]
    for pattern in patterns:
        assert re.search(r"OK \] " + pattern.replace("*", r"\S*"), done.stdout), pattern
    return set(re.search("^kernels launched: (.*)$", done.stdout, re.MULTILINE)[1].split())


@pytest.fixture(scope="module")
def portable_kernels():
    names = subprocess.check_output([ROOT / "tests/gpu/kernel_names.sh"], text=True)
    return set(names.split()) - HOPPER


@pytest.mark.thorough
def test_the_whole_suite_passes_at_32_lanes_with_tensor_core_kernels(portable_kernels):
    assert kernels_that_pass("*/warp32", "GpuSettings.*") == portable_kernels


@pytest.mark.thorough
def test_the_whole_suite_passes_at_32_lanes_with_plain_kernels(portable_kernels):
    assert kernels_that_pass("*/plain32") == portable_kernels - TENSOR_CORES


@pytest.mark.parametrize("lanes", [16, 32, 64])
def test_every_plain_kernel_passes_at_each_width(lanes, portable_kernels):
    patterns = [f"*.{name}/plain{lanes}" for name in FEWER_SHAPES]
    assert kernels_that_pass(*patterns) == portable_kernels - TENSOR_CORES


def test_a_planted_mask_of_31_passes_at_32_lanes_and_fails_at_64():
    name = "*.AttentionIsRightForOneDecodeTokenDeepInItsContext/plain"
    assert "attend.plain" in kernels_that_pass(f"{name}64")
    report = run_suite([f"{name}32", f"{name}64"], "gpu_planted_test").stdout
    assert re.search(r"OK \] \S+/plain32", report), report
    assert re.search(r"FAILED  \] \S+/plain64", report), report
    assert re.search(r"value \d+ of \d+ is \S+, not", report), report
