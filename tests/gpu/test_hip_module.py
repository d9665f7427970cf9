"""The HIP module. Without an AMD GPU it is inspected and loaded, and no kernel is run."""

import re
import struct
from pathlib import Path

import pytest
from command_line import refusal
from gpus import need_module

BUNDLE = b"__CLANG_OFFLOAD_BUNDLE__"


def code_for(architecture):
    """The module's code objects for one architecture, joined. Each source file has a bundle."""
    module = need_module("hip").read_bytes()
    code = b""
    for bundle in re.finditer(BUNDLE, module):
        (count,) = struct.unpack_from("<Q", module, bundle.end())
        at = bundle.end() + 8
        for _ in range(count):
            offset, size, name_size = struct.unpack_from("<3Q", module, at)
            at += 24 + name_size
            if module[:at].endswith(architecture.encode()):
                code += module[bundle.start() + offset :][:size]
    return code


@pytest.mark.parametrize(("architecture", "lanes"), [("gfx90a", 64), ("gfx1030", 32)])
def test_one_binary_has_kernels_of_each_gpus_own_width(architecture, lanes):
    code = code_for(architecture)
    # The metadata is MessagePack, in which a small number is one byte.
    assert set(re.findall(rb"\.wavefront_size(.)", code, re.DOTALL)) == {bytes([lanes])}
    for kernel in ("attend_plain", "prepare", "delta_rule_kernel", "choose_kernel"):
        assert re.search(rf"\d{kernel}ILi{lanes}E\w*\.kd".encode(), code), kernel


@pytest.mark.skipif(Path("/dev/kfd").exists(), reason="AMD's driver is there")
def test_it_loads_without_a_driver_and_says_what_is_missing():
    need_module("hip")
    assert "no usable GPU: ROCm finds no AMD GPU" in refusal("info", "--backend", "hip")
