"""The manual's commands run, and its links lead somewhere.

A tiny model stands in for each that a page names. Lines that install or build are only checked for
their targets: this test is itself run by `make test`.
"""

import contextlib
import json
import os
import re
import shlex
import shutil
import subprocess

import pytest
from command_line import environment
from gguf_converter import convert
from gpus import POCL
from locations import BIN, ROOT
from porting import compiler
from serving import serve
from tiny_models import edit_json

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
# They change the machine or need a GPU, or else test_router.py and package/check.sh cover them.
NOT_RUN = ("sudo ", "echo WEFT_MODEL", "tar ", "pip install", "vllm-router")
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def commands_of(page):
    for block in re.findall(r"^```sh\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL):
        for line in block.replace("\\\n", " ").splitlines():
            commands = re.sub(r"(^|\s)#.*", "", line).strip()
            if commands and not commands.startswith(NOT_RUN):
                yield from commands.split(" && ")


@pytest.fixture(scope="module")
def model(babbler, tmp_path_factory):
    """As a folder with SmolLM2's context, and beside it as model.gguf."""
    folder = shutil.copytree(babbler, tmp_path_factory.mktemp("docs") / "model")
    edit_json(folder / "config.json", max_position_embeddings=8192)
    convert(folder, folder.with_suffix(".gguf"), pre_tokenizer="gpt-2")
    return folder


@each_page
def test_each_command_succeeds(page, model, tmp_path):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    (tmp_path / "build").symlink_to(ROOT / "build")
    (tmp_path / "model.gguf").symlink_to(model.with_suffix(".gguf"))
    (tmp_path / "prompts.jsonl").write_text(json.dumps({"prompt": "Hello", "max_tokens": 2}))
    home = {"HOME": str(tmp_path)}  # An example keeps its cache there.
    variables = environment(PATH=f"{BIN}:{os.environ['PATH']}")

    with contextlib.chdir(tmp_path), contextlib.ExitStack() as servers:
        address = None
        for line in commands_of(page):
            line = re.sub(r"HuggingFaceTB/\S+|\bMODEL\b", str(model), line)
            words = shlex.split(line)
            if words[0] == "make":
                assert re.search(rf"^{words[1]}:", (ROOT / "Makefile").read_text(), re.MULTILINE)
            elif "serve" in words:
                # On a free port of this machine alone.
                rest = re.sub(r" --(host|port) \S+", "", line.partition(" serve ")[2])
                address = servers.enter_context(serve(*shlex.split(rest), env=home)).url
            else:
                if words[0] == "curl":
                    line = line.replace("localhost:8000", f"--fail --noproxy '*' {address}")
                if "icpx" in line:
                    line = line.replace("icpx", compiler("sycl"))
                line = line.replace("--device 1", "--device 0")
                line = line.replace("--attention", "--attention --prompt 32")
                if "run" in words:
                    line += " -n 4"
                devices = POCL.environment if "opencl" in words else {}
                subprocess.run(line, shell=True, input=b"Hi", env=variables | devices, check=True)


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@each_page
def test_each_link_has_a_target(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#\s]*)#?([^)\s]*)\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists(), file
        assert not anchor or anchor in anchors_of(target), f"{file}#{anchor}"


def test_the_readme_lists_every_page():
    listed = PAGES[0].read_text()
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in listed] == []
