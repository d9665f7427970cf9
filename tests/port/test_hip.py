"""The HIP target. Without an AMD GPU its output is compiled, linked and disassembled, not run."""

import re
import shutil
import struct
import subprocess
from pathlib import Path

import pytest
from porting import build, compiler, migrate, need, run

HERE = Path(__file__).parent
ARCHITECTURES = ["gfx90a", "gfx1030"]


def built(out, *arguments):
    migrate("hip", out, *arguments)
    return build("hip", out, "-DGPU_TARGETS=" + ";".join(ARCHITECTURES))


def code_objects(program):
    """The entries of a program's offload bundle, by architecture."""
    magic = b"__CLANG_OFFLOAD_BUNDLE__"
    whole = program.read_bytes()
    bundle = whole[whole.index(magic) :]
    (count,) = struct.unpack_from("<Q", bundle, len(magic))
    at = len(magic) + 8
    found = {}
    for _ in range(count):
        offset, size, name_size = struct.unpack_from("<3Q", bundle, at)
        at += 24 + name_size
        if size:
            name = bundle[at - name_size : at].decode()
            found[name.rsplit("-", 1)[1]] = bundle[offset : offset + size]
    return found


def disassemble(program, architecture):
    """Each function's instructions, by its name."""
    objdump = shutil.which("llvm-objdump-15") or shutil.which("llvm-objdump")
    need(objdump, "llvm-objdump is missing; `scripts/setup.sh test` installs it with hipcc")
    code = program.with_suffix(f".{architecture}")
    code.write_bytes(code_objects(program)[architecture])
    text = re.sub(r"//.*", "", run(objdump, "-d", f"--mcpu={architecture}", code))
    pieces = re.split(r"^[0-9a-f]+ <(.+)>:$", text, flags=re.MULTILINE)
    return dict(zip(pieces[1::2], pieces[2::2], strict=True))


@pytest.mark.thorough
def test_the_cuda_programs_link_for_both_wavefront_widths(tmp_path):
    sources = sorted((HERE / "cuda").glob("*.cu"))
    folder = built(tmp_path, *sources)
    for source in sources:
        assert set(code_objects(folder / source.stem)) == set(ARCHITECTURES)


@pytest.fixture(scope="module")
def instructions(tmp_path_factory):
    return built(tmp_path_factory.mktemp("hip"), HERE / "hip/instructions.cu") / "instructions"


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_atomics_become_atomic_instructions(instructions, architecture):
    kernels = disassemble(instructions, architecture)
    assert "global_atomic_add " in kernels["add"]
    assert "global_atomic_smin_x2 " in kernels["signed_min"]
    assert "global_atomic_umax " in kernels["unsigned_max"]
    assert "_atomic_cmpswap " in kernels["add_half"]
    assert "ds_add_rtn_u32 " in kernels["add_shared"]


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_operations_with_a_named_rounding_are_not_fused(instructions, architecture):
    code = disassemble(instructions, architecture)["unfused"]
    assert "v_mul_f32" in code
    assert "v_add_f32" in code


def stored_widths(program):
    codes = [disassemble(program, architecture)["width"] for architecture in ARCHITECTURES]
    return [re.findall(r"v_mov_b32\w* v\d+, (16|32|64)\b", code) for code in codes]


def test_a_warp_has_32_lanes_on_either_hardware(instructions):
    assert stored_widths(instructions) == [["32"], ["32"]]


def test_one_native_binary_holds_both_widths(tmp_path):
    folder = built(tmp_path, "--warp-size", "native", HERE / "hip/instructions.cu")
    assert stored_widths(folder / "instructions") == [["64"], ["32"]]


def test_64_lanes_are_refused_for_hardware_with_32(tmp_path):
    with pytest.raises(AssertionError, match="This GPU has 32 lanes"):
        built(tmp_path, "--warp-size", "64", HERE / "hip/instructions.cu")


@pytest.mark.parametrize("warp_size", [16, 32, 0])
def test_warps_that_share_a_wavefront_keep_apart(tmp_path, warp_size):
    hip_headers = Path(compiler("hip")).resolve().parents[1] / "include"
    runtime = HERE.parents[1] / "port" / "runtime"
    program = tmp_path / "wavefront"
    flags = ["-std=c++20", "-w", "-pthread", f"-DWEFT_PORT_WARP_SIZE={warp_size}"]
    folders = [f"-I{runtime}", f"-I{hip_headers}"]
    subprocess.run(["c++", *flags, *folders, HERE / "hip/wavefront.cpp", "-o", program], check=True)
    assert run(program) == "PASSED\n"
