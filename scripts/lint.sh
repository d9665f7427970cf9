#!/usr/bin/env bash
# Checks all C++ and Python, tests too. With --format, rewrites the layout instead.
# Run it through `make lint` or `make format`, which install the tools.
set -euo pipefail
cd "$(dirname "$0")/.."
tools=$WEFT_DEPS/venv/bin

find_cpp() { find include src port tests examples bench -name "$1" -print0; }
find_formatted() { for ending in h cpp cu cuh cl; do find_cpp "*.$ending"; done; }

if [ "${1:-}" = --format ]; then
  find_formatted | xargs -0 clang-format-22 -i
  "$tools/ruff" format
  exit
fi

find_formatted | xargs -0 clang-format-22 --dry-run --Werror
"$tools/ruff" format --check
"$tools/ruff" check
"$tools/mypy"
cmake --preset lint --log-level=WARNING >/dev/null
tidy=(clang-tidy-22 --quiet --extra-arg=-w)
{
  # weft-port's files are joined in every build, so that Clang's headers are read once.
  grep -oP '"file": "\K[^"]*/port/[^"]*/Unity/[^"]*' build/lint/compile_commands.json |
    xargs -d '\n' printf '%s\0'
  find include src tests examples bench -name '*.cpp' -not -path 'tests/port/hip/*' -print0
} | xargs -0 -n 1 -P "$(nproc)" "${tidy[@]}" -p build/lint
# Their tests build these, on the runtime's headers.
"${tidy[@]}" tests/port/hip/*.cpp -- -std=c++20 -isystem port/runtime -DWEFT_PORT_WARP_SIZE=32
echo "lint: clean"
