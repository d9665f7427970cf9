"""What llvm-mca expects of the products' inner loops, also on processors that are not at hand.

Each figure is the cycles that a loop's multiplications would take alone, over those of the whole
loop. It knows nothing of memory.
"""

import re
from collections.abc import Iterator

from models import ROOT, run

OBJECTS = ROOT / "build/src/backend/CMakeFiles/weft_backend.dir/cpu/isa"
PROCESSORS = {
    "avx2": ["skylake", "znver3"],
    "avx_vnni": ["alderlake"],
    "avx512": ["sapphirerapids", "znver4"],
}
FORMATS = {"BF16": 2, "Q8_0": 3, "Q4_0": 4, "Q4_K": 10, "Q6_K": 12}
"""Their numbers in DType."""
MULTIPLY = re.compile(r"vpdpbusd|vpmadd|vfmadd|vdpbf16ps")
ITERATIONS = 200


def inner_loops(listing: str) -> Iterator[list[str]]:
    code = [(int(at, 16), text) for at, text in re.findall(r"(?m)^ *(\w+):\s+(.*)", listing)]
    latest = -1
    for end, text in code:
        jump = re.match(r"j(?!mp)\w+\s+0x(\w+)", text)
        if jump and latest < (start := int(jump[1], 16)) < end:
            latest = end
            yield [text for at, text in code if start <= at < end and text[0] != "j"]


def multiplications(loop: list[str]) -> list[str]:
    return [line for line in loop if MULTIPLY.search(line)]


def widest_loop(listing: str, number: int) -> list[str]:
    """Of the tile that takes many rows. Empty if this set borrows that of another."""
    functions = [text for text in listing.split("\n\n") if re.match(rf".*DType\){number}\b", text)]
    unpacked = [text for text in functions if "Unpacked" in text.partition("\n")[0]]
    loops = [loop for text in unpacked or functions for loop in inner_loops(text)]
    return max(loops, key=lambda loop: len(multiplications(loop)), default=[])


def report(code: list[str], processor: str, figure: str) -> float:
    source = OBJECTS / "loop.s"
    source.write_text("\n".join(code) + "\n")
    output = run("llvm-mca-22", f"-mcpu={processor}", f"-iterations={ITERATIONS}", source).stdout
    return float(output.partition(figure)[2].split()[0])


def share(loop: list[str], processor: str) -> str:
    if not loop:
        return ""
    alone = report(multiplications(loop), processor, "Block RThroughput:")
    return f"{alone * ITERATIONS / report(loop, processor, 'Total Cycles:'):.0%}"


def main() -> None:
    print("| Kernels | Processor | " + " | ".join(FORMATS) + " |")
    print("|---" * (2 + len(FORMATS)) + "|")
    for isa, processors in PROCESSORS.items():
        listing = run("llvm-objdump-22", "-dC", "--no-show-raw-insn", OBJECTS / f"{isa}.cpp.o")
        loops = [widest_loop(listing.stdout, number) for number in FORMATS.values()]
        for processor in processors:
            shares = " | ".join(share(loop, processor) for loop in loops)
            print(f"| {isa} | {processor} | {shares} |")


if __name__ == "__main__":
    main()
