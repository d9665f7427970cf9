#!/usr/bin/env bash
# Checks all C++ and Python, tests too. With --format, rewrites the layout instead.
# Run it through `make lint` or `make format`, which install the tools.
set -euo pipefail
cd "$(dirname "$0")/.."
tools=$WEFT_DEPS/venv/bin

find_cpp() { find include src tests examples -name "$1" -print0; }

if [ "${1:-}" = --format ]; then
  { find_cpp '*.h'; find_cpp '*.cpp'; } | xargs -0 clang-format-22 -i
  "$tools/ruff" format
  exit
fi

{ find_cpp '*.h'; find_cpp '*.cpp'; } | xargs -0 clang-format-22 --dry-run --Werror
"$tools/ruff" format --check
"$tools/ruff" check
"$tools/mypy"
# The sanitizer build has a command for each file; the release build joins them.
find_cpp '*.cpp' | xargs -0 -n 1 -P "$(nproc)" clang-tidy-22 --quiet -p build/sanitize \
  --extra-arg=-w --extra-arg=-fno-sanitize=all
echo "lint: clean"
