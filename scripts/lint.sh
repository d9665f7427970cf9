#!/usr/bin/env bash
# Checks all C++ and Python, tests too. With --format, rewrites the layout instead.
# Run it through `make lint` or `make format`, which install the tools.
set -euo pipefail
cd "$(dirname "$0")/.."
tools=$WEFT_DEPS/venv/bin

find_cpp() { find include src port tests examples bench -name "$1" -print0; }
find_formatted() { for ending in h cpp cu cuh; do find_cpp "*.$ending"; done; }

if [ "${1:-}" = --format ]; then
  find_formatted | xargs -0 clang-format-22 -i
  "$tools/ruff" format
  exit
fi

find_formatted | xargs -0 clang-format-22 --dry-run --Werror
"$tools/ruff" format --check
"$tools/ruff" check
"$tools/mypy"
# The sanitizer build has a command for each file, where the release build joins them. Some of its
# flags are only GCC's.
mkdir -p build/lint
sed -E 's/ -f(sanitize|vect-cost-model)=[a-z,]+//g' build/sanitize/compile_commands.json \
  >build/lint/compile_commands.json
find_cpp '*.cpp' | xargs -0 -n 1 -P "$(nproc)" clang-tidy-22 --quiet -p build/lint --extra-arg=-w
echo "lint: clean"
