#!/usr/bin/env bash
# Prints the shared libraries that must travel with these programs. The C library is left out: it
# has to be the machine's own, and at least as new as this one.
set -euo pipefail
ldd "$@" | awk '$2 == "=>" && $1 !~ /^lib(c|m|dl|rt|pthread|resolv)\.so/ { print $3 }' | sort -u
