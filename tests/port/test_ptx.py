"""The self-checking programs of ptx/, migrated: they run on SYCL, and compile as HIP.

Most of a compiler's time goes to the targets' headers, so the programs are joined in one file, and
the atomics are sampled. With WEFT_TEST_EVERY_PTX_FORM=1 they are not. Only with WEFT_TEST_ALL=1
does the SYCL driver optimise them.
"""

import os
import re
from pathlib import Path

import pytest
from locations import ROOT, TEST_ALL
from porting import SYCL_UNOPTIMISED, build, diagnose, migrate, run
from test_hip import ARCHITECTURES, disassemble
from test_rules import check_marks

PROGRAMS = Path(__file__).parent / "ptx"
REFUSED = ["atom_b128", "partial_barrier"]
NAMES = sorted({source.stem for source in PROGRAMS.glob("*.cu")} - set(REFUSED))
FLAGS = [] if os.environ.get("WEFT_TEST_EVERY_PTX_FORM") else ["-DSAMPLED"]


def join(folder, names, more=""):
    """Writes a program that runs the one of `names` that its first argument gives."""
    lines = ["#include <cmath>", '#include "atomics.cuh"', '#include "exchange.cuh"']
    for name in names:
        macros = re.findall(r"^#define (\w+)", (PROGRAMS / f"{name}.cu").read_text(), re.MULTILINE)
        lines += [f"namespace ptx_{name} {{", f'#include "{name}.cu"', "}"]
        lines += [f"#undef {macro}" for macro in macros]
    lines.append("int main(int argc, char** argv) {")
    call = 'if (std::strcmp(argv[1], "{0}") == 0) return ptx_{0}::main(argc - 1, argv + 1);'
    lines += [*map(call.format, names), "return 2;", "}", more]
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "joined.cu").write_text("\n".join(lines))
    return folder / "joined.cu"


def built(target, folder, more="", *cmake_options):
    # The source's path is part of the output, which is built again only if it differs.
    source = join(ROOT / "build/joined-ptx" / target, NAMES, more)
    migrate(target, folder / "out", source, "--", f"-I{PROGRAMS}", *FLAGS)
    return build(target, folder / "out", *cmake_options) / "joined"


@pytest.fixture(scope="module")
def on_sycl(tmp_path_factory):
    return built("sycl", tmp_path_factory.mktemp("ptx"))


@pytest.mark.parametrize("name", NAMES)
def test_a_program_passes_on_sycl(on_sycl, name):
    report = run(on_sycl, name, env={} if TEST_ALL else SYCL_UNOPTIMISED)
    assert re.search(r": [1-9]\d* forms checked with \d+ assertions, 0 failed", report)


# What the code for each form must hold, in this order.
MACHINE_CODE = {
    "red.global.add.u32": "_atomic_add ",
    "red.global.add.u64": "_atomic_add_x2 ",
    "red.global.and.b32": "_atomic_and ",
    "red.global.or.b64": "_atomic_or_x2 ",
    "red.global.xor.b32": "_atomic_xor ",
    "red.global.min.s32": "_atomic_smin ",
    "red.global.max.u64": "_atomic_umax_x2 ",
    "red.global.inc.u32": "_atomic_cmpswap ",
    "red.global.add.f32": "v_add_f32.*_atomic_cmpswap ",
    "red.global.add.f64": "v_add_f64.*_atomic_cmpswap_x2 ",
    "red.global.add.noftz.f16": "_atomic_cmpswap ",
    "red.global.add.noftz.bf16x2": "_atomic_cmpswap ",
    "red.shared.add.u32": "ds_add_u32 ",
    "red.add.u32": "flat_atomic_add ",
    "atom.global.min.u32": "_atomic_umin [^\n]*glc",
    "atom.global.exch.b64": "_atomic_swap_x2 [^\n]*glc",
    "atom.shared.max.s32": "ds_max_rtn_i32 ",
}
ORDERS = [
    f"atom.{order}.{scope}.global.add.u32"
    for order in ["relaxed", "acquire", "release"]
    for scope in ["cta", "gpu", "sys"]
] + ["ld.global.u32", "ld.acquire.gpu.global.u32"]


def kernel_name(form):
    return form.replace(".", "_")


def kernel_of(form):
    """A kernel with nothing but that instruction."""
    opcode, *_, last = form.split(".")
    letter, value = {
        "f16": ("h", "u16"),
        "f32": ("f", "float"),
        "f64": ("d", "double"),
        "b64": ("l", "u64"),
        "u64": ("l", "u64"),
    }.get(last, ("r", "u32"))
    operands = {"red": "[%1], %0", "atom": "%0, [%1], %0", "ld": "%0, [%1]"}[opcode]
    address = '"r"(shared_address(own))' if "shared" in form else '"l"(cells[threadIdx.x])'
    return f"""
extern "C" __global__ void {kernel_name(form)}(void** cells, {value}* values) {{
  __shared__ u64 own[1];
  {value} value = values[threadIdx.x];
  asm volatile("{form} {operands};" : "+{letter}"(value) : {address} : "memory");
  values[threadIdx.x] = value;
}}
"""


@pytest.fixture(scope="module")
def on_hip(tmp_path_factory):
    """The instructions of each kernel, by architecture."""
    kernels = "".join(map(kernel_of, [*MACHINE_CODE, *ORDERS]))
    targets = "-DGPU_TARGETS=" + ";".join(ARCHITECTURES)
    program = built("hip", tmp_path_factory.mktemp("ptx"), kernels, targets)
    return {architecture: disassemble(program, architecture) for architecture in ARCHITECTURES}


@pytest.mark.thorough
@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_the_programs_compile_as_hip_with_atomic_instructions(on_hip, architecture):
    kernels = on_hip[architecture]
    for name in NAMES:
        assert any(f"{len(name) + 4}ptx_{name}" in kernel for kernel in kernels), name
    atomic = [code for kernel, code in kernels.items() if re.search("run_form.*Atomics", kernel)]
    assert atomic and all("_atomic_" in code for code in atomic)


@pytest.mark.thorough
@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_each_kind_of_red_and_atom_is_the_matching_amd_instruction(on_hip, architecture):
    for form, pattern in MACHINE_CODE.items():
        assert re.search(pattern, on_hip[architecture][kernel_name(form)], re.DOTALL), form


@pytest.mark.thorough
def test_order_and_scope_reach_the_machine_code(on_hip):
    def cache_controls(form):
        code = on_hip["gfx90a"][kernel_name(form)]
        return " ".join(re.findall(r"buffer_\w+|atomic", code))

    # LLVM's AMDGPU guide gives these sequences, under "Memory Model GFX90A".
    assert {form: cache_controls(form) for form in ORDERS if cache_controls(form) != "atomic"} == {
        "atom.acquire.gpu.global.add.u32": "atomic buffer_wbinvl1_vol",
        "atom.acquire.sys.global.add.u32": "atomic buffer_invl2 buffer_wbinvl1_vol",
        "atom.release.sys.global.add.u32": "buffer_wbl2 atomic",
        "ld.global.u32": "",
        "ld.acquire.gpu.global.u32": "buffer_wbinvl1_vol",
    }


def test_what_the_targets_lack_is_refused():
    found = diagnose("sycl", *(PROGRAMS / f"{name}.cu" for name in REFUSED), "--", *FLAGS)
    reasons = {
        (Path(one["file"]).stem, one["message"].split(": ")[-1])
        for one in found
        if one["severity"] == "error"
    }
    assert reasons == {
        ("atom_b128", "the targets have no 128-bit atomics"),
        ("partial_barrier", "the targets have only whole-block barriers"),
    }


def test_diagnostics_point_at_the_line_of_the_instruction(tmp_path):
    text = r"""
__device__ inline void unused() { asm("wgmma.fence.sync.aligned;"); }  // warning: nothing here
__device__ inline void used() { asm("wgmma.fence.sync.aligned;"); }  // error: sm_90
template <int N> __device__ void instantiated() { asm("exit;"); }  // error: cannot be ended
__global__ void k(int* p, int x, double wide) {
  used();
  instantiated<1>();
  asm("add.s32 %0, %0, 1;"
      "add.oddly.s32 %0, %0, 1;"  // error: '.oddly'
      "add.s64 %0, %0, 1;"  // error: needs 64 bits here, but gets 32 bits
      "add.s32 %0, %0, %7;"  // error: uses %7
      "@q add.s32 %0, %0, 1;"  // error: 'q'
      : "+r"(x));
  asm("add.s32 %0, %0 1;" : "+r"(x));  // error: expected ';'
  asm("bra elsewhere;");  // error: no label 'elsewhere'
  asm("cvt.rni.s32.f32 %0, %1;" : "=r"(x) : "f"(wide));  // error: type 'double'
  asm("{ .reg .pred p; .reg .b32 seen; again: ld.acquire.gpu.b32 seen, [%0];"
      "setp.eq.b32 p, seen, 0; @p bra again; }" ::"l"(p));  // warning: spin-wait
  asm("{ .reg .pred p; setp.eq.b32 p, %0, 0;"
      "@p bar.sync 0; }" ::"r"(x));  // warning: all threads of the block
  asm("bar.sync 1, 64;");  // warning: whole block
  asm(  // warning: only the active arm
#ifdef FAST
      "ld.cg.s32 %0, [%1];"
#else
      "ld.s32 %0, [%1];"
#endif
      : "=r"(x) : "l"(p));
#ifdef FAST
  asm("ld.cg.s32 %0, [%1];"
#else
  asm("ld.s32 %0, [%1];"  // error: directive cuts
#endif
      : "=r"(x) : "l"(p));
}
__global__ void among_threads(int* p, int x) {
  do {  // warning: spin-wait
    asm volatile("ld.global.sys.relaxed.b32 %0, [%1];" : "=r"(x) : "l"(p));
  } while (x == 0);
  if (threadIdx.x % 2) {
    asm volatile("shfl.idx.sync.b32 %0, %0, 0, 31, -1;" : "+r"(x));  // error: other arm
  } else {
    asm volatile("shfl.idx.sync.b32 %0, %0, 1, 31, -1;" : "+r"(x));
  }
  if (threadIdx.x < 64) {  // error: barrier
    asm volatile("st.b32 [%0], %1; bar.sync 0;" ::"l"(p), "r"(x));
  }
}
"""
    check_marks(tmp_path, "sycl", text)


def test_a_statement_stays_in_its_macro_and_keeps_its_comments(tmp_path):
    (tmp_path / "k.cu").write_text("""
#define COUNT_BITS(to, from) asm("popc.b32 %0, %1;" : "=r"(to) : "r"(from))
__global__ void k(int* p) {
  COUNT_BITS(p[0], p[1]);
  asm("brev.b32 %0, %1;"  // Mirrors it.
      : "=r"(p[2]) : "r"(p[3]));
  asm("xor.b32 %0, %0, 0x80;" : "+r"(p[4]));
}
""")
    migrate("hip", tmp_path / "out", tmp_path / "k.cu")
    assert (
        (tmp_path / "out" / "k.hip.cpp")
        .read_text()
        .endswith("""
#define COUNT_BITS(to, from) weft_ptx::out(to) = weft_ptx::popc<"b32">(from)
__global__ void k(int* p) {
  COUNT_BITS(p[0], p[1]);
  // Mirrors it.
  weft_ptx::out(p[2]) = weft_ptx::brev<"b32">(p[3]);
  weft_ptx::out(p[4]) = weft_ptx::bit_xor<"b32">(p[4], 0x80);
}
""")
    )
