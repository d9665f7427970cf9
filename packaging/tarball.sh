#!/usr/bin/env bash
# Packs the program, the library and the CUDA module so that they run from any folder, with no
# package installed. `make package` runs it.
set -euo pipefail
cd "$(dirname "$0")/.."
name=$(build/bin/weft --version | tr ' ' -)-linux-$(uname -m)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
tree=$work/$name

# The other modules need a runtime from the system, so they come only as packages.
for component in weft dev cuda; do
  cmake --install build --strip --prefix "$tree" --component $component >/dev/null
done
rm -r "$tree/lib/systemd"

# Each library comes with its licence.
mkdir "$tree/lib/weft" "$tree/share/doc/weft/licences"
scripts/libraries_to_pack.sh "$tree/bin/weft" |
  while read -r library; do
    cp -L "$library" "$tree/lib/weft"
    package=$(dpkg-query -S "*/$(basename "$(realpath "$library")")" | head -1 | cut -d: -f1)
    cp "/usr/share/doc/$package/copyright" "$tree/share/doc/weft/licences/$package"
  done
# Unlike a RUNPATH, an RPATH also serves the libraries that those libraries load.
find "$tree/bin" "$tree/lib" -maxdepth 1 -type f \
  -exec patchelf --force-rpath --set-rpath '$ORIGIN/../lib/weft' {} \;

tar -czf "build/packages/$name.tar.gz" -C "$work" --owner=0 --group=0 "$name"
