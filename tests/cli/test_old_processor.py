"""The program on an emulated x86-64 processor that has nothing newer than SSE2."""

import platform

import pytest
from command_line import refusal, weft, weft_json

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="only for x86-64")
EMULATOR = ("qemu-x86_64", "-cpu", "qemu64,-sse3")


def test_it_takes_the_portable_kernels_and_gives_their_reply(babbler):
    assert "portable" in weft("info", wrapper=EMULATOR).out
    command = ("run", babbler, "-p", "Hello", "-n", 4, "--quantize", "q8_0")
    native = weft_json(*command, env={"WEFT_CPU_ISA": "portable"})
    assert weft_json(*command, wrapper=EMULATOR) == native


def test_kernels_that_it_cannot_run_are_refused(babbler):
    forced = {"WEFT_CPU_ISA": "avx2"}
    assert "avx2" in refusal("run", babbler, "-p", "Hello", wrapper=EMULATOR, env=forced)
