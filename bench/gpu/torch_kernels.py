"""Times PyTorch's own kernels in bfloat16, inside CUDA graphs and on inputs larger than L2."""

import functools
import math
import statistics
import warnings
from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.functional import linear, scaled_dot_product_attention

BYTES_PAST_CACHE = 256e6
LEAST_LAUNCHES = 8  # In a graph, so that starting it hardly counts.
REPLAYS = 5
SDPA = {"flash": SDPBackend.FLASH_ATTENTION, "cuDNN": SDPBackend.CUDNN_ATTENTION}


@dataclass(frozen=True)
class Heads:
    queries: int
    keys: int
    size: int


def random(*shape: int, spread: float = 1.0) -> Tensor:
    return torch.empty(shape, dtype=torch.bfloat16, device="cuda").normal_(0, spread)


def time_graph(run: Callable[[int], Tensor], launches: int = 1) -> float:
    """The median seconds of one call, in a graph of run(0), run(1) and so on.

    The current stream must not be the default one, which cannot be captured."""
    run(0)
    graph = torch.cuda.CUDAGraph()
    # torch.cuda.graph would also empty the allocator's cache, which takes longer than the timing.
    graph.capture_begin()
    for launch in range(launches):
        result = run(launch)
    graph.capture_end()
    marks = []
    for _ in range(REPLAYS + 1):
        graph.replay()
        marks.append(torch.cuda.Event(enable_timing=True))  # type: ignore[no-untyped-call]
        marks[-1].record()
    if not result.isfinite().all():
        raise RuntimeError("a result is not finite, so its time would mean nothing")
    milliseconds: list[float] = [a.elapsed_time(b) for a, b in zip(marks, marks[1:], strict=False)]
    return statistics.median(milliseconds) / 1e3 / launches


def read_rate() -> float:
    """The most bytes a second that a sum or a product with one vector reads."""
    matrix, vector = random(1 << 18, 1 << 13), random(1, 1 << 13)
    floats = torch.rand(matrix.nbytes // 4, device="cuda")
    seconds = min(time_graph(lambda _: floats.sum()), time_graph(lambda _: linear(vector, matrix)))
    return matrix.nbytes / seconds


@functools.cache
def time_product(rows: int, height: int, columns: int) -> float:
    """The product alone, without the norm, gate or sum that Weft's figure includes."""
    copies = math.ceil(BYTES_PAST_CACHE / (2 * height * columns))
    matrices, inputs = random(copies, height, columns, spread=0.02), random(rows, columns)
    launches = copies * math.ceil(LEAST_LAUNCHES / copies)
    return time_graph(lambda launch: linear(inputs, matrices[launch % copies]), launches)


def attend(kernel: str, q: Tensor, k: Tensor, v: Tensor) -> Tensor:
    """Each is [batch][heads][tokens][size]: a whole prompt, or one token after a context."""
    with sdpa_kernel(SDPA[kernel]):
        return scaled_dot_product_attention(q, k, v, is_causal=q.shape[2] > 1, enable_gqa=True)


@functools.cache
def time_attention(heads: Heads, batch: int, rows: int, length: int) -> dict[str, float]:
    """By kernel, for those that take the shape. K and V are contiguous, not in pages."""
    shape = (2, batch, heads.keys, length, heads.size)
    copies = math.ceil(BYTES_PAST_CACHE / (2 * math.prod(shape))) if rows == 1 else 1
    caches, q = random(copies, *shape), random(batch, heads.queries, rows, heads.size)

    def run(kernel: str, launch: int) -> Tensor:
        return attend(kernel, q, *caches[launch % copies])

    seconds = {}
    for kernel in SDPA:
        try:
            with warnings.catch_warnings(action="ignore"):
                run(kernel, 0)
        except RuntimeError as error:
            print(f"  ({kernel} refuses {heads}: {str(error).splitlines()[0]})")
            continue
        seconds[kernel] = time_graph(functools.partial(run, kernel), max(copies, LEAST_LAUNCHES))
    return seconds
