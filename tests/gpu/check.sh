#!/usr/bin/env bash
# Checks and times the CUDA back end, from inside an unpacked bundle. It needs no network.
set -uo pipefail
cd "$(dirname "$(readlink -f "$0")")/../.." || exit

all_parts=(conformance graphs memcheck racecheck ptx models bench peer)
usage="usage: check [--logs FOLDER] [PART]...
The parts are ${all_parts[*]}; the default is all of them.
The status is 1 if a check fails, and 2 if there is no GPU. A missed target is only reported."

bin=$PWD/build/bin
logs=$PWD/logs
jobs=$((($(nproc) + 1) / 2)) # For each part; those that are not timed run together.
# In seconds. They add up to less than eight minutes.
check_limit=230 bench_limit=140 peer_limit=90

parts=()
while [ $# -gt 0 ]; do
  if [ "$1" = --logs ] && [ $# -gt 1 ]; then
    logs=$(cd "$OLDPWD" && realpath -m "$2")
    shift
  elif [[ " ${all_parts[*]} " == *" $1 "* ]]; then
    parts+=("$1")
  else
    [ "$1" = --help ] && { echo "$usage"; exit 0; }
    printf "check: unknown part '%s'\n%s\n" "$1" "$usage" >&2
    exit 2
  fi
  shift
done
[ ${#parts[@]} -gt 0 ] || parts=("${all_parts[@]}")
wants() { [[ " ${parts[*]} " == *" $1 "* ]]; }

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# Only the libraries that this machine lacks, so that its Python keeps its own.
provide_libraries() {
  local known library
  known=$(PATH=$PATH:/sbin ldconfig -p)
  mkdir "$work/lib"
  for library in runtime/*; do
    grep -qF "/${library##*/}" <<<"$known" || ln -s "$PWD/$library" "$work/lib"
  done
  export LD_LIBRARY_PATH=$work/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}
}

has_python() {
  python3 -c 'import importlib.util as u, sys; sys.exit(not all(map(u.find_spec, sys.argv[1:])))' \
    "$@" 2>/dev/null
}

# A part writes its log to stdout, and ends with one of these.
verdict() { echo "$*" >"$work/$part.verdict"; }
passed() { verdict "passed  $*"; }
failed() { verdict "FAILED  $*"; }
skipped() { verdict "skipped $*"; }

why() { if [ "$1" = 124 ]; then echo "out of time"; else echo "status $1"; fi; }

# run_tests SHARDS FILTER [WRAPPER]... runs gpu_cuda_test in parallel, and gives a verdict.
run_tests() {
  local shards=$1 filter=$2 shard pids=() status=0 count names
  shift 2
  for ((shard = 0; shard < shards; ++shard)); do
    GTEST_TOTAL_SHARDS=$shards GTEST_SHARD_INDEX=$shard timeout "$check_limit" \
      "$@" "$bin/gpu_cuda_test" "--gtest_filter=$filter" >"$work/$part.shard$shard" 2>&1 &
    pids+=($!)
  done
  for shard in "${pids[@]}"; do wait "$shard" || status=$?; done
  cat "$work/$part".shard*
  count=$(cat "$work/$part".shard* | grep -c '^\[       OK \]')
  names=$(sed -n 's/^\[  FAILED  \] \([A-Za-z][^ ,]*\).*/\1/p' "$work/$part".shard* | sort -u)
  if [ "$status" != 0 ] || [ "$count" = 0 ]; then
    failed "$(why "$status"), with $count tests passed${names:+$'\n'}$(head -10 <<<"$names")"
    return 1
  fi
  passed "$count tests"
}

filter_from() { grep -v '^#' "tests/gpu/$1" | paste -sd:; }

part_conformance() { run_tests "$jobs" "-$(filter_from graph_tests.txt)"; }
part_graphs() { run_tests 2 "$(filter_from graph_tests.txt)"; }

sanitize() {
  local sanitizer unreached
  sanitizer=$(PATH=$PATH:/usr/local/cuda/bin command -v compute-sanitizer) ||
    { failed "compute-sanitizer is not on the PATH"; return; }
  run_tests "$jobs" "$(filter_from sanitized_tests.txt)" \
    "$sanitizer" --tool "$part" --error-exitcode 9 --print-limit 10 "$@" || return
  unreached=$(sed -n 's/^kernels launched: //p' "$work/$part".shard* | tr ' ' '\n' |
    grep -vxFf - kernels.txt)
  [[ $device == *warpgroup* ]] || unreached=$(grep -v warpgroup <<<"$unreached")
  if [ -n "$unreached" ]; then
    failed "sanitized_tests.txt reaches none of: $(xargs <<<"$unreached")"
  else
    verdict "$(cat "$work/$part.verdict"), which reach every kernel"
  fi
}

# The back end checks every call itself, and some tests make one fail on purpose.
part_memcheck() { sanitize --report-api-errors no; }
part_racecheck() { sanitize; }

part_ptx() {
  local program count=0 bad=()
  if [ "$(nvidia-smi --query-gpu=compute_cap --format=csv,noheader | head -1 | cut -d. -f1)" -lt 9 ]
  then
    skipped "they need compute capability 9.0"
    return
  fi
  for program in "$bin"/ptx/*; do
    echo "== ${program##*/}"
    timeout $((check_limit > SECONDS ? check_limit - SECONDS : 1)) "$program" ||
      bad+=("${program##*/}")
    count=$((count + 1))
  done
  if [ ${#bad[@]} = 0 ]; then passed "$count programs"; else failed "${bad[*]}"; fi
}

part_models() {
  local parallel=() status
  has_python torch transformers pytest ||
    { skipped "they need python3 with torch, transformers and pytest"; return; }
  has_python xdist && parallel=(-p xdist.plugin -n "$jobs")
  WEFT_TEST_GPUS=cuda PYTHONPATH=$PWD/python HF_HUB_CACHE=$PWD/hub HF_HUB_OFFLINE=1 \
    PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 \
    timeout "$check_limit" python3 -m pytest "${parallel[@]}" --basetemp "$work/pytest" \
    --tb=short tests/reference 2>&1 | tee "$work/pytest.log"
  status=${PIPESTATUS[0]}
  if [ "$status" = 0 ]; then
    passed "$(tail -1 "$work/pytest.log")"
  else
    failed "$(why "$status")"$'\n'"$(grep -E '^(FAILED|ERROR)' "$work/pytest.log" | head -10)"
  fi
}

part_bench() {
  if timeout "$bench_limit" "$bin/gpu_bench" --json "$logs/bench.json"; then
    passed "$(grep -c 'same tokens' "$logs/bench.log") decodes gave the same tokens from a graph"
  else
    failed "$(why $?)"
  fi
}

part_peer() {
  has_python torch || { skipped "it needs python3 with torch"; return; }
  [ -f "$logs/bench.json" ] || { failed "it needs the results of the part 'bench'"; return; }
  if timeout "$peer_limit" python3 bench/gpu/peer.py "$logs/bench.json"; then
    passed "$(grep -o 'It reads [0-9]* GB/s' "$logs/peer.log" | sed 's/It/PyTorch/')"
  else
    failed "$(why $?)"
  fi
}

run_part() {
  local part=$1 start=$SECONDS
  failed "it did not finish"
  "part_$part" >"$logs/$part.log" 2>&1
  printf '%-12s%4d s  %s\n' "$part" $((SECONDS - start)) \
    "$(sed '2,$s/^/    /' "$work/$part.verdict")" | tee "$work/$part.line"
}

provide_libraries
if ! "$bin/weft" info --backend cuda >"$work/info" 2>&1; then
  echo "check: there is no usable NVIDIA GPU, so nothing was checked: $(tail -1 "$work/info")" >&2
  exit 2
fi
device=$(grep -m1 -o 'gpu (.*' "$work/info")
echo "$(cat version.txt), on $device"
mkdir -p "$logs"

for name in conformance graphs memcheck racecheck ptx models; do
  if wants "$name"; then run_part "$name" & fi
done
wait
for name in bench peer; do
  if wants "$name"; then run_part "$name"; fi
done

{
  printf '\nSummary, after %d s on %s. The logs are in %s.\n' "$SECONDS" "$device" "$logs"
  for name in "${all_parts[@]}"; do
    if wants "$name"; then cat "$work/$name.line"; fi
  done
  if wants bench; then awk -f tests/gpu/targets.awk "$logs/bench.log"; fi
} | tee "$logs/summary.txt"
! grep -q '^FAILED' "$work"/*.verdict
