"""Fails if ptxas spilled a kernel's registers, or had to serialise its wgmma instructions.

Usage: check.py ARCHITECTURES OBJECTS, both as CMake lists. keep_report.sh wrote the reports.
"""

import re
import subprocess
import sys
from pathlib import Path

ENTRY = re.compile(r"Compiling entry function '(\w+)' for 'sm_(\w+)'")
SPILLS = re.compile(r"(\d+) bytes spill stores, (\d+) bytes spill loads")


def read_report(text):
    """Yields each kernel's name, its architecture, and what is wrong with it or None."""
    parts = ENTRY.split(text)
    for name, architecture, account in zip(parts[1::3], parts[2::3], parts[3::3], strict=True):
        spills = [int(size) for sizes in SPILLS.findall(account) for size in sizes]
        if not spills:
            yield name, architecture, "ptxas did not say whether it spills"
        elif max(spills) > 0:
            yield name, architecture, f"it spills {max(spills)} bytes"
        elif architecture == "90a" and re.search(f"(serialized|wait is injected).*'{name}'", text):
            yield name, architecture, "its wgmma instructions are serialised"
        else:
            yield name, architecture, None


def main(architectures, objects):
    reports = [Path(f"{path}.report") for path in objects.split(";") if path.endswith(".cu.o")]
    kernels = [kernel for report in reports for kernel in read_report(report.read_text())]
    faults = [f"sm_{target}: {name}: {fault}" for name, target, fault in kernels if fault]
    reported = {target for _, target, _ in kernels}
    for target in re.findall(r"(\d+[af]?)(?:-real)?(?:;|$)", architectures):
        if target not in reported:
            faults.append(f"sm_{target}: ptxas reported no kernel")
    if faults or not kernels:
        subprocess.run(["c++filt"], input="\n".join([*faults, ""]), text=True, check=True)
        sys.exit(f"{len(faults)} faults in {len(kernels)} compiled kernels")
    print(f"no spills in {len(kernels)} compiled kernels, for {', '.join(sorted(reported))}")


if __name__ == "__main__":
    main(*sys.argv[1:])
