"""The self-checking programs of cuda/, migrated and run on the SYCL device."""

from pathlib import Path

import pytest
from porting import build, migrate, run

PROGRAMS = Path(__file__).parent / "cuda"


def built(out, name, *arguments):
    migrate("sycl", out, *arguments)
    return build("sycl", out) / name


@pytest.mark.parametrize("name", ["execution", "runtime_api", "intrinsics", "groups"])
def test_a_program_passes_unedited(tmp_path, name):
    assert run(built(tmp_path, name, PROGRAMS / f"{name}.cu")).endswith("PASSED\n")


def test_a_project_of_several_files_passes_unedited(tmp_path):
    sources = (PROGRAMS / "two_files").glob("*.cu")
    program = built(tmp_path, "two_files", *sources, "--", "-Xcompiler", "-fopenmp")
    assert run(program).endswith("PASSED\n")


def test_a_native_build_takes_its_warp_width_at_run_time(tmp_path):
    program = built(tmp_path, "warps", "--warp-size", "native", PROGRAMS / "warps.cu")
    assert run(program).startswith("32 lanes\nok ")
    for width in ["16", "64"]:
        assert run(program, env={"WEFT_PORT_WARP_SIZE": width}).startswith(f"{width} lanes\nok ")
    with pytest.raises(AssertionError, match="cannot run warps of 24; .* can be: 16 32 64"):
        run(program, env={"WEFT_PORT_WARP_SIZE": "24"})
