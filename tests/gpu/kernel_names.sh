#!/usr/bin/env bash
# Lists the names, such as "attend.decode", that the GPU's kernels are launched under.
set -euo pipefail
cd "$(dirname "$0")/../../src/backend/gpu"
grep -rhv '^#include' --include='*.cu' --include='*.cuh' . |
  grep -oE '"[a-z]+\.[a-z_]+"' | tr -d '"' | sort -u
