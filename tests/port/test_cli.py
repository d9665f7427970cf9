"""weft-port's command line, report and output folder."""

import json
import random
import re
import subprocess
from pathlib import Path

import pytest
from porting import build, diagnose, migrate, run, weft_port

PROGRAM = """\
// Doubles four numbers.
#include <cstdio>

#include "kernel.cuh"

int main() {
  int* numbers;
  cudaMallocManaged(&numbers, 4 * sizeof(int));
  scale<<<1, 4>>>(numbers);  // One block.
  cudaDeviceSynchronize();
  std::printf("%d %s\\n", numbers[3], GREETING);
}
"""
HEADER = """\
#include <cuda_runtime.h>
#ifndef __CUDA_ARCH__
#include "../host only.h"
#endif
__global__ void scale(int* out) { out[threadIdx.x] = FACTOR * threadIdx.x; }
#ifdef LATER
__global__ void unseen() {}
const bool is_launched = getenv("LAUNCH_UNSEEN") && (unseen<<<1, 1>>>(), true);
#endif
"""
FLAGS = ["-Ishared/include", "-DFACTOR=2", '-DGREETING="a; $b, \\"c\\""']
KERNEL = "__global__ void k(int* p) { *p = 1; }\nvoid f() { k<<<1, 1>>>(nullptr); }\n"


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(text if isinstance(text, bytes) else text.encode())


def contents(folder):
    return {str(p.relative_to(folder)): p.read_bytes() for p in folder.rglob("*") if p.is_file()}


def own_files(out):
    return {name for name in contents(out) if not name.startswith("include/weft_port/")}


@pytest.fixture
def project(tmp_path, monkeypatch):
    folder = tmp_path / "my project"
    files = {"app/double.cu": PROGRAM, "shared/include/kernel.cuh": HEADER}
    write(folder, files | {"shared/host only.h": "// Only the host reads this.\n"})
    monkeypatch.chdir(folder)
    return folder


@pytest.fixture
def kernel(tmp_path, monkeypatch):
    write(tmp_path, {"k.cu": KERNEL})
    monkeypatch.chdir(tmp_path)
    return tmp_path / "k.cu"


def test_the_output_builds_and_runs_without_the_unchanged_inputs(project, tmp_path, monkeypatch):
    before = contents(project)
    out = tmp_path / "my output"
    migrate("sycl", out, "app/double.cu", "--in-root", "app", "--", *FLAGS)
    assert contents(project) == before
    assert own_files(out) == {
        "CMakeLists.txt",
        "double.sycl.cpp",
        "external/shared/include/kernel.cuh",
        "external/shared/host only.h",
    }
    monkeypatch.chdir(tmp_path)
    project.rename(tmp_path / "gone")
    program = build("sycl", out, "-DCMAKE_CXX_FLAGS=-DLATER") / "double"
    assert run(program) == '6 a; $b, "c"\n'
    with pytest.raises(AssertionError, match="has not been migrated"):
        run(program, env={"LAUNCH_UNSEEN": "1"})


def test_all_but_the_rewritten_lines_survive(project, tmp_path):
    migrate("sycl", tmp_path / "out", "app/double.cu", "--", *FLAGS)
    expected = PROGRAM.replace(
        "#include <cstdio>", "#include <weft_port/cuda.h>\n#include <cstdio>"
    )
    expected = expected.replace(
        "scale<<<1, 4>>>(numbers)", "(weft_port::launch(1, 4), scale(numbers))"
    )
    assert (tmp_path / "out/app/double.sycl.cpp").read_text() == expected


def test_a_database_and_syclomatics_options_give_the_same_as_flags(project, tmp_path):
    migrate("hip", tmp_path / "a", "app/double.cu", "--", *FLAGS)
    extra = [f"--extra-arg={FLAGS[0]}", "--extra-arg", FLAGS[1], f"--extra-arg={FLAGS[2]}"]
    done = weft_port("--to=hip", f"--out-root={tmp_path / 'b'}", *extra, "app/double.cu")
    assert done.returncode == 0, done.stderr

    words = ["nvcc", "-forward-unknown-to-host-compiler", "--options-file", "includes.rsp"]
    words += [
        "-Xcompiler",
        "-Wall,-g -DFACTOR=2",
        FLAGS[2],
        "-std=c++11",
        "-stdlib=libc++",
        "-gencode",
        "arch=compute_80,code=sm_80",
    ]
    words += ["-x", "cu", "-c", "../app/double.cu", "-o", "double.o"]
    entry = {"directory": str(project / "build"), "file": "../app/double.cu", "arguments": words}
    elsewhere = {"directory": str(tmp_path), "file": "other.cu", "command": "nvcc other.cu"}
    write(project / "build", {"compile_commands.json": json.dumps([entry, elsewhere])})
    write(project / "build", {"includes.rsp": f'-I"{project}/shared/include"'})
    migrate("hip", tmp_path / "c", "-p=build", "--in-root=.")
    assert contents(tmp_path / "a") == contents(tmp_path / "b") == contents(tmp_path / "c")


def test_the_report_lists_what_was_migrated_and_what_was_not(kernel):
    done = migrate("sycl", "out", "k.cu", "--report", "json")
    (file,) = json.loads(done.stdout)["files"]
    assert file["migrated"] == {"kernel": [1], "launch": [2]}
    assert file["output"] == str(kernel.parent / "out/k.sycl.cpp")

    kernel.write_text(KERNEL + "cudaTextureObject_t picture;\n")
    done = weft_port("--to", "sycl", "--out", "failed", "k.cu", "--report", "text")
    assert done.returncode == 1
    assert done.stderr.startswith("k.cu:3:1: error: 'cudaTextureObject_t' (textures and surfaces)")
    assert "migrated      launch: 1\n  not migrated  line 3: " in done.stdout
    assert not (kernel.parent / "failed").exists()


def test_a_check_writes_nothing(kernel):
    done = weft_port("--to", "hip", "--check", "--out", "out", "k.cu")
    assert (done.returncode, done.stdout) == (0, "k.cu\n1 file, 0 changes, 0 errors, 0 warnings\n")
    assert set(contents(kernel.parent)) == {"k.cu"}


def test_a_second_run_touches_nothing(kernel):
    times = []
    for _ in range(2):
        migrate("sycl", "out", "k.cu")
        times.append({p: p.stat().st_mtime_ns for p in kernel.parent.rglob("*.*")})
    assert times[0] == times[1]


@pytest.mark.parametrize("name", ["k.h", "CMakeLists.txt"])
def test_the_users_files_are_never_replaced(kernel, name):
    write(kernel.parent, {name: "// Mine.\n", "k.cu": '#include "k.h"\n' * (name == "k.h")})
    before = contents(kernel.parent)
    done = weft_port("--to", "sycl", "--out", ".", "k.cu")
    assert done.returncode == 2 and f"would replace your '{kernel.parent / name}'" in done.stderr
    assert contents(kernel.parent) == before


def test_an_earlier_output_is_replaced_but_not_where_it_is_the_input(kernel):
    write(kernel.parent, {"k.h": "#include <cuda.h>\n", "k.cu": '#include "k.h"\n'})
    migrate("sycl", "out", "k.cu")
    write(kernel.parent, {"k.h": "// New.\n"})
    migrate("sycl", "out", "k.cu")
    assert (kernel.parent / "out/k.h").read_text() == "// New.\n"

    (kernel.parent / "out/k.h").unlink()
    (kernel.parent / "out/k.h").symlink_to("../k.h")
    done = weft_port("--to", "sycl", "--out", "out", "k.cu")
    assert done.returncode == 2 and "would replace your" in done.stderr


def test_a_file_that_is_no_input_is_not_replaced_either(kernel):
    write(kernel.parent, {"k.h": "", "k.cu": '#include "k.h"\n', "old/k.h": "// Mine.\n"})
    before = contents(kernel.parent)
    assert weft_port("--to", "sycl", "--out", "old", "k.cu").returncode == 2
    assert contents(kernel.parent) == before


def test_a_linked_file_finds_the_headers_beside_the_link(kernel):
    write(kernel.parent, {"k.cu": '#include "near.h"\n', "here/near.h": ""})
    (kernel.parent / "here/k.cu").symlink_to("../k.cu")
    migrate("hip", "out", "here/k.cu", "--", "-fmad=false")
    assert "here/near.h" in own_files(kernel.parent / "out")
    assert "-ffp-contract=off" in (kernel.parent / "out/CMakeLists.txt").read_text()


def test_a_source_that_another_includes_is_not_built_alone(kernel):
    main = 'using Word = int;\n#include "k.cu"\nint main() {}'
    write(kernel.parent, {"k.cu": KERNEL.replace("int", "Word"), "main.cu": main})
    migrate("sycl", "out", "k.cu", "main.cu")
    assert own_files(kernel.parent / "out") == {"CMakeLists.txt", "k.cu", "main.sycl.cpp"}
    assert "WEFT_KERNEL" in (kernel.parent / "out/k.cu").read_text()
    assert "k.cu" not in (kernel.parent / "out/CMakeLists.txt").read_text()


def test_each_main_becomes_a_program(kernel):
    write(kernel.parent, {"test.cpp": "int main() {}", "größe #1.cpp": "int main() {}"})
    migrate("hip", "out", "test.cpp", "größe #1.cpp", "k.cu")
    subprocess.run(["cmake", "-S", "out", "-B", "b", "-GNinja"], check=True, capture_output=True)
    targets = subprocess.run(["ninja", "-Cb", "-t", "targets", "all"], capture_output=True).stdout
    assert b"\ntest: CXX_EXECUTABLE" in targets and "\ngröße #1: CXX_EXECUTABLE".encode() in targets


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--out o k.cu", "--to is required"),
        ("--to opencl --out o k.cu", "opencl not in {sycl,hip}"),
        ("--to hip k.cu", "give --out DIR, or --check"),
        ("--to hip --check", "name the files to migrate"),
        ("--to hip --check missing.cu", "'missing.cu' does not exist"),
        ("--to hip --check .", "'.' is not a file"),
        ("--to hip --check k.cu --warp-size 48", "48 not in {16,32,64,native}"),
        ("--to hip --check k.cu --in-root empty", "is not under --in-root"),
        ("--to hip --check k.cu --cuda-include-path empty", "no cuda_runtime.h in 'empty'"),
        ("--to hip --check k.cu -p k.cu", "k.cu is not JSON"),
        ("--to hip --check k.cu -p empty", "cannot read 'empty/compile_commands.json'"),
        ("--to hip --check k.cu -p none.json", "'k.cu' is not in none.json"),
        ("--to hip --check -p none.json", "none.json lists no source"),
        ("--to hip --out o a;b.cpp", "CMake cannot build 'a;b.cpp'"),
        ("--to hip --check k.cu -- -I", "-I needs a value"),
    ],
)
def test_a_wrong_command_is_explained(kernel, arguments, message):
    (kernel.parent / "empty").mkdir()
    write(kernel.parent, {"none.json": "[]", "a;b.cpp": ""})
    done = weft_port(*arguments.split())
    assert done.returncode == 2 and message in done.stderr


@pytest.mark.parametrize(
    "text",
    [
        KERNEL[:30],
        KERNEL.replace(">>>", ">>"),
        KERNEL + "/* never closed",
        '#include "bad.cu"\n',
        "__global__ void k() { __shared__ ; asm(; }",
        "#define X(\n#define Y <<<\n#define Z __shared__ [\n#include <\n]",
        "int x = " + "(" * 100_000,
        bytes(range(256)) * 8,
        KERNEL.encode("utf-16"),
    ],
    ids=range(9),
)
def test_malformed_input_gets_a_diagnostic(tmp_path, text):
    write(tmp_path, {"bad.cu": text})
    found = diagnose("sycl", tmp_path / "bad.cu")
    assert any(one["kind"] == "parse" for one in found)
    assert not any(one["kind"] == "internal" for one in found)


def mutated(text, chance):
    tokens = re.findall(r"\s+|\w+|<<<|>>>|.", text)
    for _ in range(len(tokens) // 30):
        at = chance.randrange(len(tokens))
        tokens[at : at + chance.randrange(3)] = chance.choices(tokens, k=chance.randrange(3))
    return "".join(tokens)


@pytest.mark.parametrize("name", ["syntax.cu", "hazards.cu"])
def test_mutated_sources_do_not_crash_it(tmp_path, name):
    """The headers are never parsed, so the rules on spelling get them as they are."""
    chance = random.Random(name)
    text = (Path(__file__).parent / "rules" / name).read_text().replace("#include", "//")
    headers = {f"{i}.h": mutated(text, chance) for i in range(50)}
    includes = "".join(f'#include "{header}"\n' for header in headers)
    write(tmp_path, headers | {"k.cu": f"#if 0\n{includes}#endif\n{mutated(text, chance)}"})
    kinds = {one["kind"] for one in diagnose("sycl", tmp_path / "k.cu")}
    assert {"parse", "launch"} <= kinds and "internal" not in kinds


def test_a_windows_file_keeps_its_mark_its_line_ends_and_its_bytes(tmp_path):
    text = "// Gr\xf6\xdfe\n#include <cstdio>\n" + KERNEL
    text = text.replace("\n", "\r\n")
    write(tmp_path, {"k.cu": b"\xef\xbb\xbf" + text.encode("latin-1")})
    migrate("sycl", tmp_path / "out", tmp_path / "k.cu")
    result = (tmp_path / "out/k.sycl.cpp").read_bytes()
    assert result.startswith(b"\xef\xbb\xbf// Gr\xf6\xdfe\r\n#include <weft_port/cuda.h>\r\n")
    assert result.count(b"\n") == result.count(b"\r\n")
