#!/usr/bin/env bash
# Uses what `make package` built as a stranger would, in a new Debian 12 root. It must run as root.
set -euo pipefail
cd "$(dirname "$0")/../.."
work=$(mktemp -d)
trap 'jobs -p | xargs -r kill; rm -rf --one-file-system "$work"' EXIT
root=$work/root
question='What is the capital of France?'

# A program finds its own folder through /proc. Each command gets one that ends with it.
enter=(unshare --mount-proc --root="$root" env -i PATH=/usr/sbin:/usr/bin)
inside() { "${enter[@]}" "$@"; }
step() { echo "package-check: $*" >&2; }
answers() { grep Paris <<<"$("$@")"; }

step "making the root"
debootstrap --variant=minbase bookworm "$root" "$(scripts/debian_mirror.sh)" >/dev/null
# The same sources as this machine's, reached in the same way.
rm "$root/etc/apt/sources.list"
cp -rL /etc/apt /etc/hosts /etc/resolv.conf "$root/etc"
cp -rL "$(build/bin/weft pull HuggingFaceTB/SmolLM2-135M-Instruct)" "$root/model"
cp build/packages/*.deb "$root/tmp"

step "the tarball, with nothing installed"
mkdir "$root/opt/moved"
tar -xf build/packages/*.tar.gz -C "$root/opt/moved" --strip-components=1
answers inside /opt/moved/bin/weft run /model -p "$question" -n 20

step "the package"
inside apt-get update -qq
inside DEBIAN_FRONTEND=noninteractive sh -c \
  'apt-get install -qq --no-install-recommends /tmp/weft_*.deb /tmp/libweft-dev_*.deb' >/dev/null
[ -z "$(inside sh -c 'command -v python3 cc c++' || true)" ]
[ "$(stat -c %s "$root/usr/bin/weft")" -lt 15000000 ]
answers inside weft run /model -p "$question" -n 20

"${enter[@]}" weft serve /model --port 0 2>"$work/server.log" &
until address=$(grep -o -m1 'http://127[0-9.:]*' "$work/server.log"); do kill -0 $! && sleep 0.2; done
answers curl -sS --fail --retry 30 --retry-delay 1 "$address/v1/chat/completions" --json \
  "{\"messages\": [{\"role\": \"user\", \"content\": \"$question\"}], \"temperature\": 0}"
kill $!
wait $!

step "the modules and weft-port"
inside DEBIAN_FRONTEND=noninteractive sh -c \
  'apt-get install -qq --no-install-recommends /tmp/*.deb cmake make' >/dev/null
inside weft-port --version

consumer() {
  rm -rf "$work/consumer"
  cmake -S tests/package/consumer -B "$work/consumer" -G Ninja "$@" >/dev/null
  cmake --build "$work/consumer" -j "$(nproc)" >&2
  answers "$work/consumer/ask" "$root/model" "$question"
}
step "find_package"
cp -r --parents tests/package/consumer examples "$root/tmp"
inside sh -c 'cd /tmp && cmake -S tests/package/consumer -B consumer && cmake --build consumer' >&2
answers inside /tmp/consumer/ask /model "$question"
consumer -DCMAKE_PREFIX_PATH="$root/opt/moved"
step "FetchContent, with each file compiled alone, which shows a missing include"
consumer -DWEFT_GIT="file://$PWD" -DWEFT_COMMIT="$(git rev-parse HEAD)" -DCMAKE_UNITY_BUILD=OFF
step "passed"
