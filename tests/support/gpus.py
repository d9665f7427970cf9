"""The GPUs that whole models are tested on: the emulator, the CPU devices of SYCL and OpenCL, and a
real one where there is one.

WEFT_TEST_GPUS chooses among them, as in "cuda" or "emulated,cuda"."""

import json
import os
import subprocess
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from locations import BIN, TEST_ALL
from porting import SYCL_CACHE, SYCL_UNOPTIMISED, compiler, need

# conftest.py hides the GPU, so that "auto" is the CPU in every other test.
SHOWN = {"CUDA_VISIBLE_DEVICES": os.environ.get("WEFT_TEST_CUDA_DEVICES", "0")}

SYCL_CPU = SYCL_CACHE | {"ONEAPI_DEVICE_SELECTOR": "opencl:cpu"}


def need_module(name):
    module = BIN.parent / "lib" / f"libweft-{name}.so"
    need(module.exists(), f"{module.name} is not built; `make test` builds it")
    return module


@dataclass(frozen=True)
class Gpu:
    backend: str
    lanes: int = 32
    plain: bool = False  # Without matrix instructions, as on a GPU that has none.

    def __str__(self):
        return f"{self.backend}-{self.lanes}" + ("-plain" if self.plain else "")

    @property
    def is_real(self):
        return self.backend not in ("emulated", "sycl", "opencl")

    @property
    def environment(self):
        units = {"WEFT_GPU_MATRIX_UNITS": "none"} if self.plain else {}
        if self.backend == "sycl":
            need_module("sycl")
            # Its default, plain kernels at 32 lanes, can run just as it does for a user.
            units = SYCL_CPU | ({} if self.plain else {"WEFT_GPU_MATRIX_UNITS": "warp"})
            units |= {} if self == SYCL and TEST_ALL else SYCL_UNOPTIMISED
        return SHOWN | units | {"WEFT_WARP_SIZE": str(self.lanes), "WEFT_LOG": "info"}

    def assert_ran(self, log):
        assert f"warps of {self.lanes}" in log, log
        assert ("no matrix units" in log) == self.plain, log

    def probe(self, program, model, stdin, **options):
        """What one of the probes in tests/tools/engine writes, on this GPU."""
        words = [f"{name}={value}" for name, value in options.items()]
        done = subprocess.run(
            [BIN / program, model, f"backend={self.backend}", *words],
            input=stdin.encode(),
            capture_output=True,
            env=os.environ | self.environment,
            timeout=600,
        )
        assert done.returncode == 0, f"exit {done.returncode}: {done.stderr.decode()}"
        self.assert_ran(done.stderr.decode())
        is_split = "gpu_layers" in options or "gpu_expert_layers" in options
        assert ("; and cpu" in done.stderr.decode()) == is_split, done.stderr.decode()
        return done.stdout

    def logits(self, model, tokens, **options):
        """Of every position: from chunks of a prompt, and the last few from decode steps."""
        steps = {"chunk": 300, "decode": 20} if self.is_real else {"chunk": 40, "decode": 3}
        stdout = self.probe("logits_probe", model, " ".join(map(str, tokens)), **steps | options)
        return torch.from_numpy(np.frombuffer(stdout, np.float32).reshape(len(tokens), -1).copy())

    def replies(self, model, prompts, **options):
        lines = "\n".join(" ".join(map(str, prompt)) for prompt in prompts)
        return json.loads(self.probe("replies_probe", model, lines, **options))


@dataclass(frozen=True)
class OpenClDevice(Gpu):
    """Intel's CPU device, or PoCL if the path is the plain one."""

    path: str = "emulated"
    optimised: bool = False

    def __str__(self):
        return "opencl-pocl" if self.path == "plain" else f"opencl-{self.path}-{self.lanes}"

    @property
    def environment(self):
        need_module("opencl")
        if self.path == "plain":
            driver = Path("/etc/OpenCL/vendors/pocl.icd")
            # Or it compiles each kernel twice: for the binary that Weft keeps, and for the launch.
            own = {"POCL_WORK_GROUP_SPECIALIZATION": "0"}
        else:
            driver = Path(compiler("sycl")).resolve().parents[1] / "etc/OpenCL/vendors"
            own = {"WEFT_OPENCL_PATH": self.path, "WEFT_WARP_SIZE": str(self.lanes)}
        need(driver.exists(), f"no {driver}; `scripts/setup.sh test` installs it")
        return own | {
            "OCL_ICD_VENDORS": str(driver),
            "WEFT_OPENCL_OPTIONS": "" if self.optimised else "-cl-opt-disable",
            "XDG_CACHE_HOME": str(BIN.parent / "opencl-cache"),
            "WEFT_LOG": "info",
        }

    def assert_ran(self, log):
        paths = {"emulated": "emulated DPAS", "dot": "integer dot products"}
        kernels = "plain kernels"
        if self.path != "plain":
            kernels = f"{paths[self.path]}, sub-groups of {self.lanes}"
        assert f"OpenCL, {kernels}" in log, log


def chosen_backends():
    if named := os.environ.get("WEFT_TEST_GPUS"):
        return named.split(",")
    has_cuda = Path("/dev/nvidiactl").exists() and (BIN.parent / "lib/libweft-cuda.so").exists()
    return ["emulated", "sycl", "opencl", *(["cuda"] if has_cuda else [])]


def plain_forms(backend):
    return [Gpu(backend, lanes, True) for lanes in ([16, 32, 64] if backend == "sycl" else [32])]


SYCL = Gpu("sycl", plain=True)
GPUS = [Gpu(backend) for backend in chosen_backends() if backend not in ("sycl", "opencl")]
SYCL_GPUS = [SYCL] if "sycl" in chosen_backends() else []
PLAIN_GPUS = [
    gpu
    for name in chosen_backends()
    if name not in ("emulated", "opencl")
    for gpu in plain_forms(name)
]
POCL = OpenClDevice("opencl", path="plain")
OPENCL_GPUS = [OpenClDevice("opencl", 8), OpenClDevice("opencl", 16), POCL] * (
    "opencl" in chosen_backends()
)


def cases(everywhere, on_real_gpus, gpus=GPUS):
    """Pairs of a GPU and a case. Those on the CPU are slow, and get only the first list."""
    return [(gpu, case) for gpu in gpus for case in (on_real_gpus if gpu.is_real else everywhere)]


def kl_over_likeliest(expected_logits, likeliest):
    """The mean KL divergence, with all the tokens that a row does not list taken as one."""
    ids, logprobs = torch.tensor(likeliest, dtype=torch.float64).unbind(-1)
    assert len(ids) == len(expected_logits)
    p, q = expected_logits.double().softmax(-1).gather(-1, ids.long()), logprobs.exp()
    p, q = (torch.cat([x, (1 - x.sum(-1, keepdim=True)).clamp(min=1e-9)], -1) for x in (p, q))
    return (p * (p / q).log()).sum(-1).mean().item()
