"""Runs the cases in gpu_bench's JSON with PyTorch, and prints the two side by side.

PyTorch always runs bfloat16, whatever the format of Weft's line, and always from a CUDA graph."""

import argparse
import functools
import json
import sys
from pathlib import Path
from typing import Any

import torch
from torch_kernels import Heads, read_rate, time_attention, time_product
from torch_llama import Llama, Shape

Line = dict[str, Any]


def heads_of(line: Line) -> Heads:
    return Heads(line["heads"], line["kv_heads"], line["head_size"])


@functools.lru_cache(maxsize=1)
def load_llama(shape: Shape, compiled: bool) -> Llama:
    return Llama(shape, compiled)


@functools.cache
def time_llama(
    shape: Shape, compiled: bool, batch: int, rows: int, length: int
) -> dict[str, float]:
    seconds, kernel = load_llama(shape, compiled).time_step(batch, rows, length)
    return {kernel: seconds}


def time_line(line: Line, compiled: bool) -> dict[str, float]:
    """Seconds, by PyTorch's kernel. Empty if it has none for the case."""
    match line["table"]:
        case "decode" | "prefill":
            sizes = [line[key] for key in ("layers", "hidden", "feed_forward", "vocabulary")]
            shape = Shape(sizes[0], sizes[1], sizes[2], sizes[3], heads_of(line))
            if line["table"] == "decode":
                return time_llama(shape, compiled, line["batch"], 1, line["context"])
            return time_llama(shape, compiled, 1, line["prompt"], line["prompt"])
        case "decode-attention":
            return time_attention(heads_of(line), line["batch"], 1, line["length"])
        case "prefill-attention":
            return time_attention(heads_of(line), line["batch"], line["length"], line["length"])
        case "products":
            return {"cuBLAS": time_product(line["rows"], line["height"], line["columns"])}
    return {}


def print_line(line: Line, by_kernel: dict[str, float], rate: float) -> None:
    kernels = ", ".join(f"{name} {seconds * 1e6:.1f}" for name, seconds in by_kernel.items())
    print(
        f"{line['table']:<18}{line['label']:<40}{line['seconds'] * 1e6:>10.1f}"
        f"{line['bytes'] / line['seconds'] / rate:>9.1%}"
        f"{min(by_kernel.values()) / line['seconds']:>9.2f}x  {kernels}",
        flush=True,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "results", type=Path, nargs="+", help="from gpu_bench --json; it gains the times"
    )
    parser.add_argument(
        "--compile",
        action="store_true",
        help="fuse the Llama's rotation and gate with torch.compile, at some seconds a shape",
    )
    arguments = parser.parse_args()
    if not torch.cuda.is_available():
        sys.exit("peer.py: this PyTorch finds no CUDA device")
    torch.cuda.set_stream(torch.cuda.Stream())  # type: ignore[no-untyped-call]
    torch.manual_seed(1)
    torch.set_grad_enabled(False)
    if arguments.compile:
        torch._dynamo.config.recompile_limit = 64  # One for each shape.

    rate = read_rate()
    print(f"PyTorch {torch.__version__} on {torch.cuda.get_device_name()}")
    print(f"It reads {rate / 1e9:.0f} GB/s, which the shares below are of.\n")
    print(f"{'':<58}{'Weft, us':>10}{'share':>9}{'speed-up':>10}  PyTorch in bfloat16, us")
    for path in arguments.results:
        results = json.loads(path.read_text())
        for line in results["lines"]:
            if by_kernel := time_line(line, arguments.compile):
                line["peer_seconds"] = by_kernel
                print_line(line, by_kernel, rate)
        path.write_text(json.dumps(results | {"peer_read_rate": rate}))


if __name__ == "__main__":
    main()
