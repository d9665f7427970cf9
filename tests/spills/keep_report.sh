#!/usr/bin/env bash
# Runs a compiler's command, and keeps what it says on stderr beside the object, as OBJECT.report.
# Only what is not ptxas's routine account is shown.
set -u
previous=
for argument in "$@"; do
  [ "$previous" = -o ] && report=$argument.report
  previous=$argument
done

"$@" 2>"$report"
status=$?
grep -v -E '^ptxas info +: [^(]|bytes spill stores' "$report" >&2
exit $status
