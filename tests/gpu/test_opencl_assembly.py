"""The machine code that Intel's compiler makes of the OpenCL kernels, for real GPUs."""

import shutil

import pytest
from gpus import need_module
from opencl_assembly import HEAD_SIZES, build, compiled, count, programs
from porting import need

LOCAL_BYTES = {"dg2": 64 << 10, "pvc": 128 << 10, "tgllp": 64 << 10}
WITH_DPAS = ["dg2", pytest.param("pvc", marks=pytest.mark.thorough)]
FORMATS = ["BF16", "F16", "Q8_0", "Q4_0", "Q4_K", "Q6_K", "MXFP4"]


@pytest.fixture(autouse=True)
def tools():
    need_module("opencl")
    need(shutil.which("ocloc"), "no ocloc; `scripts/setup.sh test` installs it")


def fitting(gpu, name):
    kernels = compiled(gpu, name)
    for function, kernel in kernels.items():
        spill_bytes, local_bytes = kernel.spill_bytes, kernel.local_bytes
        assert spill_bytes == 0 and local_bytes <= LOCAL_BYTES[gpu], f"{function} of {name}"
    return kernels


@pytest.mark.parametrize("gpu", WITH_DPAS)
@pytest.mark.parametrize("head", HEAD_SIZES)
def test_attention_has_every_step_of_a_tile_as_dpas_in_its_loop_and_spills_nothing(gpu, head):
    others = ["prefill {} bf16", "prefill {} int8", "decode {} int8"] if head in (128, 512) else []
    for name in (form.format(head) for form in ["prefill {} f16", "decode {} f16", *others]):
        tile, kernel = programs(gpu)[name], fitting(gpu, name)["attend"]
        loop = kernel.inner_loop("dpas")
        # Scores and sums each take keys x queries x head products, and a dpas does 128 a lane.
        steps = 2 * tile["keys"] * tile["queries"] * head / (128 * tile["items"])
        # With the conversions of an 8-bit cache, the compiler leaves smaller loops in this one.
        least = steps / 4 if "int8" in name else steps
        assert least <= count(loop, "dpas") < 1.2 * steps, name
        assert all((":bf" in line) == ("bf16" in name) for line in loop if "dpas" in line)
        assert kernel.local_bytes == pytest.approx(tile["local_bytes"], abs=64)


@pytest.mark.parametrize("gpu", WITH_DPAS)
def test_a_soft_cap_spills_nothing(gpu):
    fitting(gpu, "prefill 256 f16 capped")


@pytest.mark.parametrize("gpu", WITH_DPAS)
@pytest.mark.parametrize("name", FORMATS)
def test_large_products_run_on_dpas(gpu, name):
    assert count(fitting(gpu, f"product {name} many")["tiled"].inner_loop("dpas"), "dpas") >= 32
    fitting(gpu, f"product {name} few")


@pytest.mark.parametrize("name", ["Q8_0", "Q4_K", "Q6_K"])
def test_without_dpas_products_run_on_dp4a(name):
    for tokens, function in [("few", "few"), ("many", "dot_tiled")]:
        kernel = fitting("tgllp", f"product {name} {tokens}")[function]
        assert count(kernel.inner_loop("dp4a"), "dp4a") >= 16


@pytest.mark.parametrize("gpu", LOCAL_BYTES)
def test_every_other_kernel_compiles_and_fits(gpu):
    for name in ["merge.cl", "rows.cl", "sampling.cl", "routing.cl", "recurrence.cl"]:
        fitting(gpu, name)
    for name in [
        "store 128 int8",
        "embed Q6_K",
        "prepare Q4_K many",
        "prefill 128 f16",
        "product BF16 many",
    ]:
        fitting(gpu, name)


def test_the_reader_sees_spills_and_the_loss_of_dpas():
    program = programs("dg2")["prefill 512 f16"]
    few_registers = program["options"].replace("-cl-intel-256-GRF-per-thread", "")
    assert build("dg2", program["source"], few_registers)["attend"].spill_bytes > 0
    too_wide = program["options"].replace("LANES=8", "LANES=16").replace("TEAMS=2", "TEAMS=1")
    assert build("dg2", program["source"], too_wide)["attend"].share("dpas") == 0
