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
cmake --fresh --preset lint --log-level=WARNING >/dev/null

# clang-tidy takes minutes, so it is spared a file that it has passed with the same headers.
surroundings=$({
  clang-tidy-22 --version
  find_formatted | grep -zv '\.cpp$' | sort -z |
    xargs -0 sha256sum .clang-tidy scripts/lint.sh build/lint/compile_commands.json
} | sha256sum)
mkdir -p build/lint/clean

# tidy FILE ARGUMENT...
tidy() {
  local stamp
  stamp=build/lint/clean/$({
    echo "$surroundings"
    sed -n 's/^#include "\(.*\.cpp\)"$/\1/p' "$1" | xargs -d '\n' sha256sum "$1"
  } | sha256sum | cut -c 1-32)
  [ -e "$stamp" ] || { nice -n 19 clang-tidy-22 --quiet --extra-arg=-w "$@" && touch "$stamp"; }
}
export surroundings
export -f tidy

# Files that the build joins are checked together, so that their headers are read once.
mapfile -t joined < <(grep -oP '"file": "\K[^"]*/Unity/[^"]*' build/lint/compile_commands.json)
{
  printf '%s\n' "${joined[@]}"
  find "$PWD"/{src,port/{cli,cuda,ptx},tests,examples,bench} -name '*.cpp' \
    -not -path '*/port/hip/*' |
    grep -vxFf <(grep -ohP '^#include "\K[^"]*' "${joined[@]}")
} | xargs -d '\n' -n 1 -P "$(nproc)" bash -c 'tidy "$0" -p build/lint'
# Their tests build these, on the runtime's headers.
for file in tests/port/hip/*.cpp; do
  tidy "$file" -- -std=c++20 -isystem port/runtime -DWEFT_PORT_WARP_SIZE=32
done
echo "lint: clean"
