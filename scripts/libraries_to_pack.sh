#!/usr/bin/env bash
# Prints the shared libraries that must travel with these programs. The C library is left out: it
# has to be the machine's own, and at least as new as this one.
set -euo pipefail
needed=$(ldd "$@")
missing=$(awk '/=> not found/ { print $1 }' <<<"$needed" | sort -u | xargs)
if [ -n "$missing" ]; then
  echo "cannot pack $missing: the loader does not find it; add its folder to LD_LIBRARY_PATH" >&2
  exit 1
fi
awk '$2 == "=>" && $1 !~ /^lib(c|m|dl|rt|pthread|resolv)\.so/ { print $3 }' <<<"$needed" | sort -u
